"""What each job offers in `__all__`: the manual lists it, and what people see uses no more."""

import ast
import importlib
import pkgutil
import re
import subprocess
import sys

import pytest

from tests.api.test_released import RELEASED
from tests.harness.steward import ROOT

JOBS = ["unused", "views", "purge", "erasure", "pricing"]
MANUAL = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
USERS = [
    *(ROOT / "shared" / "bq_steward" / each for each in ("cli", "report", "demo", "_selftest")),
    ROOT / "functions",
]


def rows_under(heading):
    [section] = [each for each in MANUAL.split("\n## ") if each.startswith(heading)]
    return [line.split("|")[1:] for line in section.splitlines() if line.startswith("| `")]


def names_in(cell):
    return re.findall(r"`(\w+)[^`]*`", cell)


@pytest.mark.parametrize("job", JOBS)
def test_manual_lists_what_a_job_offers(job):
    package = importlib.import_module(f"bq_steward.{job}")
    listed = [name for row in rows_under(f"`bq_steward.{job}`") for name in names_in(row[0])]
    assert sorted(listed) == sorted(package.__all__)
    assert all(hasattr(package, name) for name in listed)


@pytest.mark.parametrize("job", JOBS)
def test_importing_a_module_replaces_no_offered_name(job):
    package = importlib.import_module(f"bq_steward.{job}")
    modules = {each.name for each in pkgutil.iter_modules(package.__path__)}
    modules |= {path.removeprefix(f"bq_steward.{job}.") for path in RELEASED}
    assert modules.intersection(package.__all__) == set()


def test_runtime_has_the_names_that_the_manual_promises():
    rows = rows_under("A `Cloud`")
    assert rows
    for module, names, *_ in rows:
        found = importlib.import_module(f"bq_steward.runtime.{module.strip('` ')}")
        assert set(names_in(names)) <= set(dir(found))


def paths_used(source):
    """The dotted paths that it imports, and the attributes that it takes of those."""
    nodes = list(ast.walk(ast.parse(source)))
    bound = {}
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            for each in node.names:
                path = ".".join(filter(None, [getattr(node, "module", None), each.name]))
                bound[each.asname or each.name] = path
                yield path
    for node in nodes:
        if isinstance(node, ast.Attribute) and ast.unparse(node.value) in bound:
            yield f"{bound[ast.unparse(node.value)]}.{node.attr}"


@pytest.mark.parametrize("job", JOBS)
def test_what_people_see_uses_only_what_a_job_offers(job):
    offered = importlib.import_module(f"bq_steward.{job}").__all__
    used = {
        (str(file.relative_to(ROOT)), path.split(".")[2])
        for folder in USERS
        for file in folder.rglob("*.py")
        for path in paths_used(file.read_text(encoding="utf-8"))
        if path.startswith(f"bq_steward.{job}.")
    }
    assert used
    assert sorted(each for each in used if each[1] not in offered) == []


@pytest.mark.parametrize("module", ["bq_steward.pricing", "bq_steward.pricing.router"])
def test_a_mart_job_loads_neither_the_search_nor_a_server(module):
    program = f"from {module} import Router; import sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "bq_steward.pricing.router" in loaded
    assert {"bq_steward.pricing.search", "flask", "slack_sdk"}.isdisjoint(loaded)
