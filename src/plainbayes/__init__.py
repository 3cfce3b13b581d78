"""Bayesian inference without sampling."""
