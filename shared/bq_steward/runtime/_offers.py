"""A job's `__all__`, each name imported when it is first used.

A mart job that imports `Router`, a function and `--help` thus load only what they need.
"""

import ast
import inspect
import sys
from collections.abc import Callable


def lazily(package: str) -> Callable[[str], object]:
    """A `__getattr__` that carries out the imports that `package` has under `if TYPE_CHECKING`."""
    module = sys.modules[package]

    def find(name: str) -> object:
        if name not in module.__all__:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        [(home, own_name)] = (
            (node.module, each.name)
            for node in ast.walk(ast.parse(inspect.getsource(module)))
            if isinstance(node, ast.ImportFrom) and node.module
            for each in node.names
            if (each.asname or each.name) == name
        )
        found = getattr(__import__(home, fromlist=[own_name]), own_name)  # it may be a module
        return vars(module).setdefault(name, found)

    return find
