"""What a solved core offers: expectations, distributions and draws.

Its rules, coordinates and sums are known here and in `cores/`, and not to `answers/`.
"""
