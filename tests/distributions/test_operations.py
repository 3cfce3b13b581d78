from plainbayes.distributions.base import Operations, general


def test_every_declared_operation_is_bound():
    assert vars(general).keys() == Operations.__annotations__.keys()
