"""Dataframes and files, checked and reduced to totals in the engine that holds them."""
