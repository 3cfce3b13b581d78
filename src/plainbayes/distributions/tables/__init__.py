"""Finite tables of values and probabilities."""
