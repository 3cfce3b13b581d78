import numpy as np

from plainbayes.numerics.roots import find_bracket, find_root


def test_smooth_roots_take_few_rounds():
    targets, calls = np.random.default_rng(0).uniform(0.5, 20, 1000), []

    def f(x):
        calls.append(x)
        return x**3 - targets

    roots = find_root(f, find_bracket(f, 1.0, 1.0, 0, np.inf)).above
    np.testing.assert_allclose(roots, np.cbrt(targets), rtol=1e-15)
    assert len(calls) < 20


def test_a_jump_is_found_at_any_scale():
    jumps = np.array([-1e200, -3.7, 1e-200, 1e-5, 1e250])

    def f(x):
        return np.where(x < jumps, -1.0, 0.0)

    roots = find_root(f, find_bracket(f, 0.0, 1.0, -np.inf, np.inf)).above
    np.testing.assert_allclose(roots, jumps, rtol=1e-15)


def test_whole_roots_are_exact_and_stop_at_the_limits():
    targets = np.array([-50, -7, 0, 1, 123456789012345, 1e18])

    def f(x):
        return x - targets

    found = find_root(f, find_bracket(f, 3.0, 1.0, -10, 1e15), is_whole=True).above
    assert found.tolist() == np.clip(targets, -10, 1e15).tolist()


def test_a_whole_root_past_the_last_odd_float_is_found_to_rounding():
    targets = np.array([2.0**53 - 1, 3e17, 1e200])

    def f(x):
        return np.where(x < targets, -1.0, 0.0)

    found = find_root(f, find_bracket(f, 0.0, 1.0, 0, np.inf), is_whole=True).above
    assert found[0] == targets[0]
    np.testing.assert_allclose(found, targets, rtol=1e-15)
