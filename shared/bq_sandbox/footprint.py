"""What a job touched, as far as its REST resource does not say."""

from dataclasses import dataclass, field

from bq_sandbox.catalog import Ref


@dataclass
class Footprint:
    #: The columns read of each table. A wildcard is one table.
    reads: dict[Ref, set[str]] = field(default_factory=dict)
    views: set[Ref] = field(default_factory=set)
    #: Each table or view that is named, with the view that names it, or None if the job does.
    inputs: set[tuple[Ref, Ref | None]] = field(default_factory=set)
