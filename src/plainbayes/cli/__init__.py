"""The `plainbayes` command. Its options are in `commands`, and its forms of output in `output`."""

import gc


def run() -> None:
    """Run the command as a whole process."""
    # Searching the imported modules for garbage, as they load and at exit, would take longer
    # than most analyses do.
    gc.freeze()
    gc.set_threshold(200_000)
    from plainbayes.cli.commands import main

    try:
        main(prog_name="plainbayes")
    finally:
        gc.freeze()


def __getattr__(name: str) -> object:
    if name != "main":
        raise AttributeError(f"module 'plainbayes.cli' has no attribute {name!r}")
    from plainbayes.cli.commands import main

    return main
