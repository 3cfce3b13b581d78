"""Checking a model: leave-one-out, calibration, and sensitivity to the priors."""
