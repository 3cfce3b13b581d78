"""The `plainbayes` command."""

import gc

from plainbayes.cli.commands import main

__all__ = ["main", "run"]


def run() -> None:
    """Run `main` as a whole process."""
    # Searching the imported modules for garbage, as they load and at exit, would take longer
    # than most analyses do.
    gc.freeze()
    gc.set_threshold(200_000)
    try:
        main(prog_name="plainbayes")
    finally:
        gc.freeze()
