"""`python -m plainbayes` is the `plainbayes` command."""

from plainbayes.cli import run

run()
