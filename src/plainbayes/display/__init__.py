"""Tables, formulas and plots, from plain arrays and rows."""
