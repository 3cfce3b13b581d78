"""Weighted averages of distributions."""
