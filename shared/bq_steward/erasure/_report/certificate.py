"""The certificate: one page, with no identifier, that loads nothing."""

from collections import Counter
from datetime import datetime

from jinja2 import Environment, PackageLoader, StrictUndefined

from bq_steward import __version__, purge
from bq_steward.erasure._report.phrases import MEANINGS, people
from bq_steward.erasure._report.requests import Evidence, Register, read_evidence
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.model import required
from bq_steward.runtime.errors import InputError
from bq_steward.runtime.names import TableName
from bq_steward.runtime.wording import counted
from bq_steward.warehouse.shards import family_of

MAX_REQUESTS = 200


def render_certificate(cloud: Cloud, register: Register) -> str:
    """A sheet for each of the register's requests."""
    if len(register.requests) > MAX_REQUESTS:
        raise InputError(f"A page holds at most {MAX_REQUESTS} requests. Name one reference.")
    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )

    def moment(at: datetime) -> str:
        return f"{at.astimezone(cloud.config.zone):%Y-%m-%d %H:%M %Z}"

    templates.filters.update(
        counted=counted,
        people=people,
        moment=moment,
        lines=_lines,
        copy=purge.phrases.copy,
        recovery=purge.phrases.recovery_sentence,
    )
    return templates.get_template("certificate.html").render(
        requests=register.requests,
        last_check=register.last_check,
        evidence=read_evidence(cloud, register.requests),
        meanings=MEANINGS,
        watch_days=required(cloud.config.erasure, "erasure").watch_days,
        now=cloud.now(),
        version=__version__,
    )


def _lines(evidence: Evidence) -> list[tuple[TableName, str, int, int]]:
    """Each family, what was done, the request's rows at the plan, and all the purge's rows."""
    changed: Counter[TableName] = Counter()
    redacted = set()
    for shard in evidence.receipt.shards:
        changed[family_of(shard.table)] += shard.rows_deleted
        if shard.redacted:
            redacted.add(family_of(shard.table))
    return [
        (
            each.table,
            "redacted" if each.table in redacted else "deleted",
            each.rows,
            changed[each.table],
        )
        for each in evidence.share.tables
    ]
