"""What a sync intends, and what came of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from bq_steward.ledger._rulings import Ruling
from bq_steward.runtime.config.views import ViewSource
from bq_steward.runtime.names import DatasetName, TableName
from bq_steward.views._discover.samples import Sample
from bq_steward.views.definitions import Definition
from bq_steward.views.memory import Exposure, Review, RuleVersion
from bq_steward.views.rules import Rules
from bq_steward.views.subjects import Subject


@dataclass(frozen=True)
class Change:
    #: A view, a view dataset, or the source whose access list changes.
    target: TableName | DatasetName
    action: Literal["create", "update", "remove", "authorize"]
    reason: str


@dataclass(frozen=True)
class Held:
    """A column or nested field that waits for review."""

    table: TableName
    column: str
    type: str
    likely_pii: bool
    reason: str


@dataclass(frozen=True)
class Sighted:
    """A column in whose last sample personal data was found."""

    table: TableName
    column: str
    #: As `97% of values are email addresses`.
    found: str
    #: Whether the restricted view shows its values today, and whether a `pii=no` rule names it.
    shown: bool
    cleared: bool

    @property
    def leaks(self) -> bool:
        return self.shown and not self.cleared


@dataclass(frozen=True)
class Problem:
    """Something that the sync cannot do. It does the rest."""

    target: TableName | DatasetName
    cause: str
    #: Whether trying again may be enough.
    passing: bool = False

    def __str__(self) -> str:
        return f"{self.target}: {self.cause}"


@dataclass(frozen=True)
class Write:
    view: TableName
    action: Literal["create", "update", "remove"]
    reason: str
    #: None for a removal.
    definition: Definition | None
    #: Whether it may take something out of a restricted view. These go first.
    hides: bool = False
    #: The leaves that the view shows now, and must not.
    leaking: tuple[str, ...] = ()
    #: If it both hides and adds: the write that only hides, and so needs no record in the state.
    narrowed: "Write | None" = None

    @property
    def change(self) -> Change:
        return Change(self.view, self.action, self.reason)


@dataclass(frozen=True)
class Grants:
    """Our part of the source's access list."""

    #: The views or datasets to authorize.
    wanted: Sequence[TableName | DatasetName]
    #: Those created since the list was last written. An entry of that name is a dead namesake's.
    fresh: frozenset[TableName | DatasetName]
    #: What the other kind of authorization has made needless.
    needless: frozenset[TableName | DatasetName]
    #: Names that views of ours have had. Their entries are stale if no such view exists.
    vacated: frozenset[TableName]


@dataclass(frozen=True)
class KeyPlan:
    """What the views that hash need."""

    table: TableName
    #: That of the key, if there is none yet.
    creations: Sequence[Change] = ()
    recorded: bool = False
    #: Our part of the access list of the key's dataset.
    grants: Grants | None = None
    access_change: Change | None = None
    #: Why the key could not be checked. Such a plan cannot be applied.
    refused: str = ""


@dataclass(frozen=True)
class ViewPlan:
    source: ViewSource
    rules: Rules
    #: How many tables and shard families the source has.
    table_count: int
    new_datasets: Sequence[DatasetName]
    writes: Sequence[Write]
    grants: Grants
    access_change: Change | None
    #: Likely PII first.
    held: Sequence[Held]
    exposures: Sequence[Exposure]
    #: Those that differ from what is stored.
    reviews: Sequence[Review]
    #: The keys of the leaves that each restricted view is to show, by source table.
    shown: dict[TableName, frozenset[str]]
    problems: Sequence[Problem]
    warnings: Sequence[str]
    #: Why the reviews could not be read. Such a plan is an estimate, and cannot be applied.
    reviews_refused: str = ""
    #: The shard families that get views.
    families: Sequence[Subject] = ()
    #: What to record as the access list's age if it is not written, where nothing is on record.
    access_age: datetime | None = None
    #: The leaves that each restricted view is to show in a safe form, by source table and key.
    forms: Mapping[TableName, Mapping[str, str]] = field(default_factory=dict)
    #: None if no view is to hash.
    key: KeyPlan | None = None
    #: The record of the rules, unless they are those last applied.
    version: RuleVersion | None = None
    #: Why the rules file seems older than those. A person may apply it, and the function may not.
    outdated: str = ""
    #: What `scan_values` learnt while this was planned.
    samples: Sequence[Sample] = ()
    #: What all its samples have found, the stored ones too.
    sighted: Sequence[Sighted] = ()
    #: How many columns it has yet to sample.
    unsampled: int = 0
    #: On the clicks that had none.
    rulings: Sequence[Ruling] = ()

    @property
    def changes(self) -> list[Change]:
        return [
            *(self.key.creations if self.key else ()),
            *(write.change for write in self.writes if write.hides),
            *(Change(name, "create", "only its owners can read it") for name in self.new_datasets),
            *(write.change for write in self.writes if not write.hides),
            *filter(None, [self.access_change, self.key.access_change if self.key else None]),
        ]

    @property
    def preview(self) -> "Outcome":
        """The outcome if all goes to plan."""
        return Outcome(
            self.source.source,
            self.changes,
            self.held,
            self.exposures,
            self.problems,
            self.warnings,
        )


@dataclass(frozen=True)
class Outcome:
    source: DatasetName
    #: The changes that were made.
    changes: Sequence[Change]
    held: Sequence[Held] = ()
    exposures: Sequence[Exposure] = ()
    problems: Sequence[Problem] = ()
    warnings: Sequence[str] = ()
    #: Views that were not tried, for lack of time or because BigQuery kept failing.
    remaining: int = 0
