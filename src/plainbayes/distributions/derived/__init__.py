"""Distributions made from others: by arithmetic, by a function, or by a cut."""
