"""What the named families are built from."""
