"""The sizes past which plainbayes refuses, before it allocates anything large."""

# Numbers in one sample.
MAX_DRAWS = 200_000_000

# Values in one table, and pairs of values that arithmetic on two tables goes through.
MAX_TABLE_VALUES = 20_000_000
