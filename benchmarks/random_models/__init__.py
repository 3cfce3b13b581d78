"""Shapes of model. Each is a function that fills in a `Twin` with random priors, sizes and data."""

import inspect

from . import groups, pairs, regressions, singles

SHAPES = {
    name: shape
    for module in (singles, pairs, groups, regressions)
    for name, shape in vars(module).items()
    if inspect.isfunction(shape) and shape.__module__ == module.__name__
}
