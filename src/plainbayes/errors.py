"""The errors that plainbayes raises."""


class PlainBayesError(ValueError):
    """Something cannot be done. The message names the cause and a way out."""


class ImpossibleDataError(PlainBayesError):
    """The evidence has probability zero under every hypothesis."""


class ImproperError(PlainBayesError):
    """A density has no finite total, so it cannot be normalised."""


class AccuracyError(PlainBayesError):
    """An answer cannot be brought within the error that was asked for."""


class LimitError(PlainBayesError):
    """The input is past a stated limit."""
