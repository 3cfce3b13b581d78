"""The `plainbayes` command. Its options are in `commands`, and its forms of output in `output`."""

from plainbayes.cli.commands import main
from plainbayes.cli.regress import regress

main.add_command(regress)


def run() -> None:
    """Run the command under its own name, however it was started."""
    main(prog_name="plainbayes")
