"""Sums and integrals over the coupled unknowns that no exact step removed."""
