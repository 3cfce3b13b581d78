import numpy as np

from plainbayes.numerics.group_index import GroupIndex

GROUPS, ROWS = GroupIndex(np.array([2, 0, 2, 2]), 3), np.array([1.0, 2, 3, 4])


def test_rows_are_combined_by_member_and_one_with_none_gets_the_identity():
    assert GROUPS.reduce(ROWS).tolist() == [2, 0, 8]
    assert GROUPS.reduce(ROWS, np.maximum).tolist() == [2, -np.inf, 4]


def test_rows_are_padded_and_members_spread():
    assert GROUPS.padded(ROWS, 0.0).tolist() == [[2, 0, 0], [0, 0, 0], [1, 3, 4]]
    assert GROUPS.spread(np.array([10, 20, 30])).tolist() == [30, 10, 30, 30]
