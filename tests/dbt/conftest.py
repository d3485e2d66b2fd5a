from contextlib import closing

import pytest

from tests.dbt.shop import Shop


@pytest.fixture
def shop(sandbox, tmp_path):
    shop = Shop(sandbox, tmp_path / "dbt")
    with closing(shop.dbt):
        yield shop
