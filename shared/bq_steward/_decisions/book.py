"""Listing the decisions, and undoing one."""

from dataclasses import dataclass
from datetime import datetime

from google.api_core.exceptions import Forbidden

from bq_steward.ledger._answers import answer
from bq_steward.ledger._clicks import Click
from bq_steward.ledger._rulings import (
    RULINGS,
    Docket,
    Ruling,
    read_docket,
    require_buttons,
    store,
    undoing,
)
from bq_steward.pricing._pins import LIFTED
from bq_steward.purge._erase import deciding as purge
from bq_steward.runtime._questions import LABELS
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.errors import InputError, cause_of, is_denied
from bq_steward.unused._lifecycle import deciding as unused

RESYNC = "The view follows at the next sync. For that now: bq-steward views apply"


@dataclass(frozen=True)
class Entry:
    """A decision, as the command gives it."""

    id: str
    job: str
    choice: str
    subject: str
    column: str | None
    shown: str
    by: str
    at: datetime
    via: str
    reason: str
    #: A ruling's, or `waiting` until the job has ruled.
    state: str
    outcome: str


@dataclass(frozen=True)
class Listing:
    #: Newest first.
    decisions: list[Entry]
    #: The jobs whose decisions this account may not read, each with the cause.
    unseen: dict[str, str]


def entry(click: Click) -> Entry:
    ruled = (click.state, click.outcome) if isinstance(click, Ruling) else None
    return Entry(
        click.id,
        click.job,
        click.choice,
        click.subject,
        click.part or None,
        click.shown,
        click.by,
        click.at,
        "slack" if click.channel else "command",
        click.reason,
        *(ruled or ("waiting", "Its job has not ruled on it yet.")),
    )


def list_decisions(cloud: Cloud) -> Listing:
    dockets, unseen = _dockets(cloud)
    found = {
        each.id: entry(each)
        for docket in dockets
        for each in (*docket.pending, *docket.rulings.values())
    }
    return Listing(sorted(found.values(), key=lambda each: each.at, reverse=True), unseen)


def undo_decision(cloud: Cloud, decision: str) -> tuple[Entry, str]:
    """The decision as it now stands, and what follows. One that still waits is undone too."""
    dockets, unseen = _dockets(cloud)
    for docket in dockets:
        if ruling := _undoable(cloud, docket, decision.strip().lower()):
            undone = undoing(cloud, ruling)
            # The effect goes first: after a failure the decision still stands, to be undone again.
            follows = _take_back(cloud, undone)
            store(cloud, undone.job, [undone])
            answer(cloud, undone.job, docket.adding([undone]))
            return entry(undone), follows
    hint = " ".join(unseen.values()) or "`bq-steward decisions list` shows them."
    raise InputError(f'There is no decision "{decision[:40]}". {hint}')


def _dockets(cloud: Cloud) -> tuple[list[Docket], dict[str, str]]:
    require_buttons(cloud.config)
    dockets, unseen = [], {}
    for job in (job for job in RULINGS if getattr(cloud.config, job)):
        try:
            dockets.append(read_docket(cloud, job))
        except Forbidden as error:
            if not is_denied(error):
                raise
            unseen[job] = cause_of(error)
    return dockets, unseen


def _undoable(cloud: Cloud, docket: Docket, decision: str) -> Ruling | None:
    if ruling := docket.rulings.get(decision):
        if ruling.state != "accepted":
            label = LABELS[ruling.choice]
            raise InputError(
                f"That “{label}” has no effect: it is {ruling.state}. {ruling.outcome}"
            )
        return ruling
    for click in (each for each in docket.pending if each.id == decision):
        return Ruling(**click.model_dump(), state="accepted", outcome="", ruled_at=cloud.now())
    return None


def _take_back(cloud: Cloud, undone: Ruling) -> str:
    if undone.job == "unused":
        return unused.take_back(cloud, undone)
    if undone.job == "purge":
        return purge.take_back(cloud, undone)
    return RESYNC if undone.job == "views" else LIFTED  # these read their rulings at each run
