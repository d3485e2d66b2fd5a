"""Whom to ask about a table. Nothing found is nobody: no owner is guessed."""

from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from typing import Any

from bq_steward.runtime.config.unused import UnusedConfig
from bq_steward.unused._model.evidence import Subject
from bq_steward.unused._model.findings import OwnerSource
from bq_steward.warehouse._usage import Writing

Owner = tuple[str, OwnerSource]

_OWNER_ROLES = ("OWNER", "roles/bigquery.dataOwner")


def named_owner(
    settings: UnusedConfig,
    subject: Subject,
    dataset_labels: Mapping[str, str],
    writings: Iterable[Writing],
) -> Owner | None:
    """By the configuration, the labels and the history. The dataset's access list comes last."""
    # The glob that says the most wins, so the order of the file makes no difference.
    globs = sorted(matching(settings.owners, subject), key=lambda g: (len(g.replace("*", "")), g))
    by_people = [(w.last, w.principal) for w in writings if w.principal and _is_person(w.principal)]
    claims: list[tuple[str | None, OwnerSource]] = [
        (settings.owners[globs[-1]] if globs else None, "config"),
        (subject.labels.get(settings.owner_label), "table_label"),
        (dataset_labels.get(settings.owner_label), "dataset_label"),
        (max(by_people)[1] if by_people else None, "writer"),
    ]
    return next(((owner, source) for owner, source in claims if owner), None)


def dataset_owner(access: Iterable[Mapping[str, Any]]) -> Owner | None:
    """The one person among the owners in an access list."""
    members = (
        entry.get("userByEmail") or entry.get("iamMember", "").removeprefix("user:")
        for entry in access
        if entry.get("role") in _OWNER_ROLES
    )
    people = {member.casefold() for member in members if _is_person(member)}
    return (people.pop(), "dataset_owner") if len(people) == 1 else None


def matching(globs: Iterable[str], subject: Subject) -> list[str]:
    names = {str(name) for name in (subject.name, subject.name.parent, *subject.members)}
    return [glob for glob in globs if any(fnmatchcase(name, glob) for name in names)]


def _is_person(account: str) -> bool:
    return "@" in account and ":" not in account and not account.endswith(".gserviceaccount.com")
