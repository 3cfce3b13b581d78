"""What the examples share: their command line, and where their figures go."""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt


def command_line(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", nargs="?", type=Path, help="save the figure here, not show it")
    return parser


def panels(rows, columns):
    """The axes of a new figure, row by row."""
    size = (4.2 * columns, 3.2 * rows)
    return plt.subplots(rows, columns, figsize=size, layout="constrained", squeeze=False)[1].flat


def present(name, folder):
    """Save the current figure in the folder or, if there is none, show it."""
    if folder is None:
        plt.show()
    else:
        folder.mkdir(parents=True, exist_ok=True)
        plt.savefig(folder / f"{name}.png", dpi=100)
