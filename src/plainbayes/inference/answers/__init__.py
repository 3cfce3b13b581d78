"""From a solved model to marginals, chances, draws, tables and pictures."""
