"""`python -m plainbayes` is the `plainbayes` command."""

from plainbayes.cli import main

main(prog_name="plainbayes")
