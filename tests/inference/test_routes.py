from functools import partial

import pytest

from plainbayes.errors import AccuracyError, ImpossibleDataError, LimitError
from plainbayes.inference.routes import Approximation, Route, most_accurate, within


def rough():
    return Approximation("rough", 1e-2)


def fine():
    return Approximation("fine", 1e-8)


def declines():
    return None


def fails(error):
    raise error


def routes(*finders, aim=1e-6):
    return [Route(find, within(aim)) for find in finders]


def test_the_first_result_that_is_good_enough_ends_the_search():
    never = partial(fails, RuntimeError("tried after a good result"))
    best, method, reason = most_accurate(routes(rough, declines, fine, never))
    assert (best.value, method, reason) == ("fine", "fine", None)


def test_the_best_result_stands_when_none_is_good_enough():
    assert most_accurate(routes(fine, rough, aim=1e-12)).best.value == "fine"


def test_a_skipped_route_is_not_tried():
    assert most_accurate(routes(fine, rough), {"fine"}).best.value == "rough"


def test_with_no_result_the_first_reason_is_raised():
    failing = [partial(fails, error) for error in (LimitError("first"), AccuracyError("second"))]
    with pytest.raises(LimitError, match="first"):
        most_accurate(routes(declines, *failing)).required(lambda: "none applies")
    with pytest.raises(AccuracyError, match="none applies"):
        most_accurate(routes(declines)).required(lambda: "none applies")


def test_a_claim_is_not_taken_for_a_failure():
    with pytest.raises(ImpossibleDataError):
        most_accurate(routes(partial(fails, ImpossibleDataError("proved")), fine))
