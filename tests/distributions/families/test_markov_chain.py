from itertools import product

import numpy as np
import pytest

import plainbayes as pb

START, MOVES = np.array([0.2, 0.8, 0]), np.array([[0.1, 0.6, 0.3], [0.5, 0, 0.5], [0, 0.3, 0.7]])
CHAIN = pb.MarkovChain(list("wxyz"), START, MOVES)
PATHS = np.array(list(product(range(3), repeat=4)))
CHANCES = START[PATHS[:, 0]] * MOVES[PATHS[:, :-1], PATHS[:, 1:]].prod(axis=1)


def test_a_path_has_the_product_of_its_moves_for_a_chance():
    assert CHAIN.pmf(PATHS) == pytest.approx(CHANCES)
    assert CHAIN.pmf([[0, 1, 2, 3], [0, 0.5, 0, 0]]).tolist() == [0, 0]
    assert CHAIN.mode().tolist() == PATHS[CHANCES.argmax()].tolist()


def test_a_step_has_the_start_times_a_power_of_the_transitions():
    assert CHAIN["z"].probs == pytest.approx(START @ np.linalg.matrix_power(MOVES, 3))
    assert CHAIN.mean() == pytest.approx(CHANCES @ PATHS)


def test_draws_are_whole_paths():
    draws = CHAIN.sample(20_000, rng=0)
    shares = np.bincount(draws @ 3 ** np.arange(3, -1, -1), minlength=81) / len(draws)
    assert shares == pytest.approx(CHANCES, abs=0.012)
    assert not shares[CHANCES == 0].any()


@pytest.mark.parametrize(
    ("steps", "start", "transitions", "cause"),
    [
        (3, [0.5, 0.6], np.eye(2), "start must be"),
        (3, [1, 0], [[0.9, 0.5], [0.1, 0.5]], "Each row"),
        (3, [1, 0], np.eye(3), "a row and a column"),
        (0, [1, 0], np.eye(2), "at least one"),
        ([2021, 2023, 2022], [1, 0], np.eye(2), "order of time"),
    ],
)
def test_bad_parameters_are_refused(steps, start, transitions, cause):
    with pytest.raises(pb.PlainBayesError, match=cause):
        pb.MarkovChain(steps, start, transitions)
