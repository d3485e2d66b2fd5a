"""The purges that a retired table's snapshot missed, whose rows a restore would bring back."""

from collections.abc import Sequence
from dataclasses import dataclass

from google.api_core.exceptions import Forbidden

from bq_steward.ledger._erasures import Purge, read_purges
from bq_steward.ledger._revivals import REVIVALS, Revival
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.errors import InputError, cause_of, is_passing
from bq_steward.unused._model.retirements import Retirement


@dataclass(frozen=True)
class MissedPurges:
    requests: tuple[str, ...] = ()
    #: Why it is not known which they are.
    unseen: str | None = None

    @property
    def objection(self) -> str | None:
        if self.unseen:
            return f"Erased rows may come back, since the purges cannot be read: {self.unseen}"
        if self.requests:
            return f"It brings back any rows that these purges cover: {', '.join(self.requests)}."
        return None

    def refuse(self) -> None:
        if self.objection:
            raise InputError(
                f"{self.objection} Nothing was restored. Add --force to restore it all the same, "
                "and then purge those rows again."
            )


def find_missed_purges(cloud: Cloud, retirements: Sequence[Retirement]) -> MissedPurges:
    saved = [each for each in retirements if each.snapshot]
    try:
        purges = read_purges(cloud) if saved else []
    except Forbidden as error:
        if is_passing(error):
            raise
        return MissedPurges(unseen=cause_of(error))
    tables = {each.table for each in saved}
    earlier = [each for each in REVIVALS.read(cloud) if each.table in tables] if purges else []

    def is_missed(purge: Purge) -> bool:
        # A table that came back since the purge holds what its earlier snapshot did.
        since = (each for each in earlier if purge.ended and each.at > purge.ended)
        copies = [*((r.table, r.retired_at) for r in saved), *((r.table, r.taken) for r in since)]
        return any(purge.was_missed_by(*copy) for copy in copies)

    return MissedPurges(tuple(purge.request for purge in purges if is_missed(purge)))


def record_revivals(cloud: Cloud, retirements: Sequence[Retirement]) -> None:
    """Tell the purges' receipts that these tables are back as of now."""
    now = cloud.now()
    revivals = (
        Revival(table=r.table, at=now, snapshot=r.snapshot, taken=r.retired_at, expires=r.expires)
        for r in retirements
        if r.snapshot
    )
    REVIVALS.stream(cloud, revivals)
