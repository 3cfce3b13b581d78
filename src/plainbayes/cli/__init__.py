"""The `plainbayes` command. Its options are in `commands`, and its forms of output in `output`."""

from plainbayes.cli.commands import main


def run() -> None:
    """Run the command under its own name, however it was started."""
    main(prog_name="plainbayes")
