"""Each name that a release let a program import. Never edit released.txt: add to it."""

import importlib
import subprocess
import sys
from functools import reduce
from pathlib import Path
from unittest import mock

import pytest

from bq_steward.purge._plan import identifiers
from tests.api.signatures import takes


def released():
    modules = {}
    for line in Path(__file__).with_name("released.txt").read_text(encoding="utf-8").splitlines():
        name, *parameters = line.split()
        if line[0] != " ":
            names = modules[name] = {}
        else:
            names[name] = parameters
    return modules


RELEASED = released()


@pytest.mark.parametrize("path", RELEASED)
def test_released_names_import_and_take_their_arguments(path):
    module = importlib.import_module(path)
    broken = []
    for name, parameters in RELEASED[path].items():
        value = reduce(lambda owner, part: getattr(owner, part, None), name.split("."), module)
        if value is None or (parameters and not takes(value, parameters)):
            broken.append(name)
    assert broken == []


def test_old_path_serves_each_form_of_import():
    code = (
        "from bq_steward.views.datasets import *; import bq_steward.views.datasets; "
        "from bq_steward.views import datasets; "
        "assert get_dataset is datasets.get_dataset is bq_steward.views.datasets.get_dataset"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
    with pytest.raises(ImportError, match="cannot import name 'never_there'"):
        from bq_steward.views.datasets import never_there  # noqa: F401


def test_a_limit_that_is_patched_under_its_released_name_comes_back():
    before = identifiers.MAX_IDS
    with mock.patch("bq_steward.purge.identifiers.MAX_IDS", 2):
        assert identifiers.MAX_IDS == 2
    assert before == identifiers.MAX_IDS != 2
