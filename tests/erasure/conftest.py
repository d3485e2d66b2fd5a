import pytest

from tests.erasure.shop import Shop


@pytest.fixture
def bare(steward):
    """Configured, without tables."""
    return Shop(steward)


@pytest.fixture
def shop(bare):
    bare.seed()
    return bare
