"""The sizes past which plainbayes refuses, before it allocates anything large."""

# Numbers in one sample.
MAX_DRAWS = 200_000_000
