"""Where the names of earlier releases live now. Importing them by their old paths goes on working.

An old module's names are looked for in each of its homes, in order, after its own if it still has
a file. A name that changed as well has an entry of its own.
"""

import sys
from collections.abc import Callable, Sequence
from functools import reduce
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

#: `module` gives modules, and `module:name` gives one `module:name`. All lie under bq_steward.
_ALIASES = {
    "cli.pricing_report": "cli.pricing",
    "cli.views_output": "cli.views_run",
    "pricing.builders": "pricing.history",
    "pricing.placement": "pricing.router",
    "pricing.routes": "pricing._store",
    "purge.applying": "purge._commands purge._tables.state purge._erase.rounds",
    "purge.approving": "purge._erase.approval purge._tables.state",
    "purge.audience": "purge._plan.planning",
    "purge.backup_dataset": "purge._tables.backups",
    "purge.conditions": "purge._plan.conditions",
    "purge.counting": "purge._tables.counts",
    "purge.erasing": "purge._erase.rounds",
    "purge.id_table": "purge._tables.backups",
    "purge.identifiers": "purge._plan.identifiers",
    "purge.matching": "purge._model.matching",
    "purge.measuring": "purge._plan.figures",
    "purge.planning": "purge._plan.planning",
    "purge.posts": "purge._report.posts",
    "purge.progress": "purge._model.progress purge._tables.state",
    "purge.receipts": "purge._report.receipts purge._tables.state",
    "purge.records": "purge._model.records purge._tables.state",
    "purge.recounting": "purge._erase.recounts",
    "purge.reinserting": "purge._restore",
    "purge.requests": "purge._model.requests purge._tables.state",
    "purge.reshaping": "purge._model.shapes",
    "purge.restoring": "purge._restore purge._commands",
    "purge.rounds": "purge._erase.rounds purge._tables.jobs",
    "purge.scope": "purge._plan.scope purge._tables.counts",
    "purge.selection": "purge._model.records",
    "purge.statements": "purge._tables.jobs",
    "purge.tables": "purge._tables.shards",
    "purge.wording": "purge._report.phrases",
    "purge.worker": "purge._worker",
    "runtime.queries": "runtime.jobs",
    "runtime.state": "runtime._events",
    "unused.appraisal": "unused._verdicts.appraisal",
    "unused.batches": "unused._lifecycle.batches",
    "unused.decisions": "unused._lifecycle.decision_file",
    "unused.doubts": "unused._evidence.doubts",
    "unused.evidence": "unused._evidence.observation warehouse.nodes",
    "unused.explaining": "unused._report.explanation",
    "unused.findings": "unused._model.findings",
    "unused.graph": "unused._verdicts.graph",
    "unused.inventory": "unused._evidence.inventory",
    "unused.keeping": "unused._lifecycle.keeping unused._evidence.inventory",
    "unused.reporting": "unused._report.candidates",
    "unused.restoring": "unused._lifecycle.restoring",
    "unused.retire_plans": "unused._lifecycle.retire_plans",
    "unused.retirements": "unused._store",
    "unused.retiring": "unused._lifecycle.retiring",
    "unused.state": "unused._store",
    "unused.verdicts": "unused._verdicts.verdicts",
    "unused.wording": "warehouse._usage",
    "views.datasets": "warehouse._datasets",
    "views.misses": "views.vetting",
    "warehouse.activity": "warehouse._usage",
    "warehouse.columns": "warehouse._schemas",
    "warehouse.downstream": "warehouse._dependents",
    "warehouse.readers": "warehouse._dependents",
}
#: Functions that became methods, whose first argument can no longer be passed by its name.
_METHODS: dict[str, Callable[..., object]] = {
    "unused.keeping:today": lambda cloud: cloud.today(),
    "unused.wording:size_and_cost": lambda finding, currency: finding.size_and_cost(currency),
    "unused.wording:the_others": lambda summary: summary.the_others,
    "unused.wording:totals": lambda summary: summary.totals,
}
_ROOT = "bq_steward."
_MODULES = {_ROOT + old.partition(":")[0] for old in _ALIASES}
_REPLACED: dict[tuple[str, str], list[tuple[object, str, object]]] = {}


class _Alias(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name == "__all__":
            return [each for each in dir(self) if not each.startswith("_")]
        if method := _METHODS.get(f"{self.__name__.removeprefix(_ROOT)}:{name}"):
            return method
        if found := self._find(name):
            return getattr(*found)
        raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")

    def __setattr__(self, name: str, value: object) -> None:
        """Setting a limit, such as MAX_IDS, reaches the code that reads it."""
        if name not in vars(self) and (found := self._find(name)):
            _REPLACED.setdefault((self.__name__, name), []).append((*found, getattr(*found)))
            setattr(*found, value)
        else:
            super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        """This is how `mock.patch` undoes its setting of a name that is not the module's own."""
        if replaced := _REPLACED.get((self.__name__, name)):
            setattr(*replaced.pop())
        else:
            super().__delattr__(name)

    def __dir__(self) -> list[str]:
        prefix = self.__name__.removeprefix(_ROOT) + ":"
        renamed = [n.removeprefix(prefix) for n in (*_ALIASES, *_METHODS) if n.startswith(prefix)]
        return sorted({*vars(self), *renamed, *(n for home in self._homes() for n in vars(home))})

    def _homes(self) -> list[ModuleType]:
        homes = _ALIASES.get(self.__name__.removeprefix(_ROOT), "")
        return [import_module(_ROOT + home) for home in homes.split()]

    def _find(self, name: str) -> tuple[object, str] | None:
        if name.startswith("__"):
            return None
        if new := _ALIASES.get(f"{self.__name__.removeprefix(_ROOT)}:{name}"):
            module, _, path = new.partition(":")
            *owners, last = path.split(".")
            return reduce(getattr, owners, import_module(_ROOT + module)), last
        return next(((home, name) for home in self._homes() if hasattr(home, name)), None)


class _Loader(SourceFileLoader):
    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _Alias(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        if self.path:
            super().exec_module(module)


class _Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in _MODULES:
            return None
        spec = PathFinder.find_spec(name, path) or ModuleSpec(name, None)
        spec.loader = _Loader(name, spec.origin or "")
        return spec


sys.meta_path.insert(0, _Finder())
