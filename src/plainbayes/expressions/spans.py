from plainbayes.expressions.operations import EVERYWHERE, Span, span_of_call  # noqa
