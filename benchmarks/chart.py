"""The chart of plainbayes's times beside the samplers'."""

from matplotlib.figure import Figure
from timing import duration

STYLES = {
    "plainbayes": ("#0072B2", "o"),
    "NumPyro": ("#D55E00", "s"),
    "nutpie": ("#009E73", "^"),
    "PyMC": ("#777777", "D"),
}


def draw(panels, path):
    """One panel for each title and its rows, with a dot for each library's time."""
    figure = Figure(figsize=(10, 3.6), layout="constrained")
    axes = figure.subplots(1, len(panels), sharey=True)
    for ax, (title, rows) in zip(axes, panels.items(), strict=True):
        rows = [row for row in rows if "plainbayes" in row]
        models = [row["model"] for row in rows]
        for who, (colour, marker) in STYLES.items():
            if who in rows[0]:
                ax.plot([row[who] for row in rows], models, marker, color=colour, label=who)
        for place, row in enumerate(rows):
            if "× faster" in row:
                ours, ratio = row["plainbayes"], row["× faster"]
                ax.hlines(place, ours, ours * ratio, color="#bbbbbb", zorder=0)
                ax.text(ours * ratio**0.5, place - 0.1, f"{ratio:.1f}×", ha="center")
        ax.set(title=title, xscale="log", xlabel="CPU time", ylim=(len(rows) - 0.5, -0.6))
        ax.xaxis.set_major_formatter(lambda seconds, _: duration(seconds))
        ax.xaxis.set_minor_formatter("")
        ax.spines[["top", "right"]].set_visible(False)
    figure.legend(*axes[-1].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    figure.savefig(path, dpi=110)
