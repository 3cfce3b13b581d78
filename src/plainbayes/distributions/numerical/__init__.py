"""Distributions that are normalised numerically, and integrals against any distribution."""
