"""The `plainbayes` command."""

from plainbayes.cli.commands import main

__all__ = ["main"]
