"""The classic plotting interface of Think Bayes programs. It draws on the current axes."""

from thinkplot.drawing import Cdf, Cdfs, Contour, Hist, Pdf, Pdfs, Plot, Pmf, Pmfs, Scatter, Text
from thinkplot.figures import Clf, Config, Figure, PrePlot, Save, Show, SubPlot, decorate

plot, preplot, subplot = Plot, PrePlot, SubPlot

__all__ = [
    "Cdf",
    "Cdfs",
    "Clf",
    "Config",
    "Contour",
    "Figure",
    "Hist",
    "Pdf",
    "Pdfs",
    "Plot",
    "Pmf",
    "Pmfs",
    "PrePlot",
    "Save",
    "Scatter",
    "Show",
    "SubPlot",
    "Text",
    "decorate",
    "plot",
    "preplot",
    "subplot",
]
