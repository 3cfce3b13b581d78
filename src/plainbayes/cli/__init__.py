"""The `plainbayes` command. Its options are in `commands`, and its forms of output in `output`."""

import atexit
import gc

from plainbayes.cli.commands import main
from plainbayes.cli.regress import regress

main.add_command(regress)


def run() -> None:
    """Run the command under its own name, however it was started."""
    # Searching the imported modules for garbage, during the run and at exit, took a fifth of it.
    gc.freeze()
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    main(prog_name="plainbayes")
