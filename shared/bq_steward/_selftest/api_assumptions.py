"""What we assume of BigQuery's datasets, tables and jobs."""

import uuid
from datetime import timedelta

from google.api_core.exceptions import BadRequest, Conflict, NotFound, PreconditionFailed
from google.cloud.bigquery import AccessEntry, CopyJobConfig, QueryJob

from bq_steward._selftest.checks import check, expect, expect_none, refused
from bq_steward._selftest.scratch import ID, STEP, Scratch
from bq_steward.runtime.jobs import also_retrying, query_config, run_copy, run_load, run_statement
from bq_steward.warehouse._copies import list_copies
from bq_steward.warehouse.snapshots import restore_snapshot, take_snapshot

_ONE = [{"id": 1}]


@check("A stale ETag of a dataset is refused.", "etag")
def dataset_etag(s: Scratch) -> None:
    first, second = s.get_dataset(), s.get_dataset()
    s.patch_dataset(first, "friendly_name", "first")
    with refused("The second change", PreconditionFailed):
        s.patch_dataset(second, "friendly_name", "second")
    expect("The name", s.get_dataset().friendly_name, "first")


@check("A stale ETag of a table is refused.")
def table_etag(s: Scratch) -> None:
    table = s.table("t")
    s.patch(table, "description", "first")
    with refused("The second change", PreconditionFailed):
        s.patch(table, "description", "second")


@check(
    "Patching `access` replaces the list and moves the dataset's time. A new table does not.",
    "access",
)
def access_list(s: Scratch) -> None:
    before = s.get_dataset()
    s.table("t")
    dataset = s.get_dataset()
    expect("The time after a new table", dataset.modified, before.modified)
    owners, reader = dataset.access_entries, AccessEntry("READER", "specialGroup", "projectReaders")
    wider = s.patch_dataset(dataset, "access_entries", [*owners, reader])
    expect("Whether the reader was added", reader in wider.access_entries, True)
    narrower = s.patch_dataset(wider, "access_entries", owners)
    expect("Whether the reader is left", reader in narrower.access_entries, False)
    expect("Whether the time moved", narrower.modified != before.modified, True)


@check("A job id that is sent twice runs once, and its job can be attached to.")
def duplicate_job(s: Scratch) -> None:
    s.table("t")
    sql = s.sql("INSERT INTO `$.t` (id) VALUES (1)")
    job_id = run_statement(s.cloud, sql, step=STEP).job_id
    with refused("The second job", Conflict):
        _start(s, sql, job_id)
    job = s.cloud.bigquery.get_job(job_id, **s.cloud.limits)
    expect("The job's rows", isinstance(job, QueryJob) and job.num_dml_affected_rows, 1)
    expect("The table's rows", s.rows("SELECT id FROM `$.t`"), [(1,)])


@check("A failed job keeps its id.")
def failed_job(s: Scratch) -> None:
    job_id, sql = f"bq_steward_{uuid.uuid4().hex}", s.sql("SELECT id FROM `$.t`")
    with refused("A query of no table", NotFound):
        _start(s, sql, job_id).result(job_retry=None, **s.cloud.limits)
    s.table("t")
    with refused("The second job", Conflict):
        _start(s, sql, job_id)


@check("A load with one bad row adds no row.")
def atomic_load(s: Scratch) -> None:
    s.table("t")
    with refused("The load", BadRequest):
        run_load(s.cloud, s.name("t"), [ID], [*_ONE, {"id": "x"}], step=STEP)
    expect("The rows", s.rows("SELECT id FROM `$.t`"), [])


@check("A listing of a table's rows counts those of a load at once.")
def listed_count(s: Scratch) -> None:
    table = s.table("t")
    for loads in (1, 2):
        run_load(s.cloud, s.name("t"), [ID], _ONE, step=STEP)
        rows = s.cloud.bigquery.list_rows(table, max_results=1, **s.cloud.limits)
        expect("Its page and its total", (len(list(rows)), rows.total_rows), (1, loads))


@check("A snapshot keeps deleted rows, and has an expiry that can be moved.")
def snapshot_expiry(s: Scratch) -> None:
    s.table("t", rows=[*_ONE, {"id": 2}])
    expires = s.cloud.now().replace(microsecond=0) + timedelta(hours=2)
    backup = s.copy("SNAPSHOT", "t", "backup", destination_expiration_time=expires.isoformat())
    expect("Its type and expiry", (backup.table_type, backup.expires), ("SNAPSHOT", expires))
    s.rows("DELETE FROM `$.t` WHERE id = 1")
    expect("Its rows", s.rows("SELECT id FROM `$.backup` ORDER BY id"), [(1,), (2,)])
    later = expires + timedelta(hours=1)
    patched = s.patch(s.get("backup"), "expires", later)
    expect("Its expiry and creation", (patched.expires, patched.created), (later, backup.created))


@check("A snapshot can be neither overwritten nor changed.")
def snapshot_frozen(s: Scratch) -> None:
    s.table("t", rows=_ONE)
    s.copy("SNAPSHOT", "t", "backup")
    with refused("A second snapshot", Conflict):
        s.copy("SNAPSHOT", "t", "backup")
    with refused("A DELETE", BadRequest):
        s.rows("DELETE FROM `$.backup` WHERE TRUE")


@check("A snapshot restores a dropped table, also at the end of a chain of snapshots.")
def snapshot_chain(s: Scratch) -> None:
    s.table("t", rows=_ONE)
    table, expires = s.name("t"), s.cloud.now() + timedelta(hours=2)
    for backup in map(s.name, ("first", "second", "third")):
        take_snapshot(s.cloud, table, backup, expires=expires, step=STEP)
        s.cloud.bigquery.delete_table(str(table), not_found_ok=True, **s.cloud.limits)
        restore_snapshot(s.cloud, backup, table, step=STEP)
    expect("The rows", s.rows("SELECT id FROM `$.t`"), [(1,)])


@check("A snapshot and a clone are listed at once, with their expiry and their dropped base table.")
def listed_copies(s: Scratch) -> None:
    s.table("t", rows=_ONE)
    made = {s.name(kind): s.copy(kind.upper(), "t", kind) for kind in ("snapshot", "clone")}
    s.cloud.bigquery.delete_table(str(s.name("t")), not_found_ok=True, **s.cloud.limits)
    listing = list_copies(s.cloud)
    expect_none(listing.gaps)
    found = {c.table: (c.base, c.expires) for c in listing.copies if c.table in made}
    expect("The copies", found, {name: (s.name("t"), each.expires) for name, each in made.items()})


@check("A plain copy gets the expiry that its job names, and is created while that job runs.")
def plain_copy(s: Scratch) -> None:
    s.table("t", rows=_ONE)
    expires = s.cloud.now().replace(microsecond=0) + timedelta(hours=2)
    job_config = CopyJobConfig(destination_expiration_time=expires.isoformat())
    job = run_copy(s.cloud, s.name("t"), s.name("copy"), job_config, step=STEP)
    copy = s.get("copy")
    expect("Its expiry", copy.expires, expires)
    expect("Whether it was created in the job", job.created <= copy.created <= job.ended, True)


@check("Streamed rows are read at once, left out of a snapshot, and refuse DML in known words.")
def streaming_buffer(s: Scratch) -> None:
    table = s.table("t", rows=_ONE)
    # For a while, streaming may not find a new table.
    limits = also_retrying(s.cloud, lambda error: isinstance(error, NotFound))
    expect("The refused rows", s.cloud.bigquery.insert_rows_json(table, [{"id": 2}], **limits), [])
    s.copy("SNAPSHOT", "t", "backup")
    expect("The table's rows", s.rows("SELECT id FROM `$.t` ORDER BY id"), [(1,), (2,)])
    with refused("The DELETE", BadRequest, "would affect rows in the streaming buffer"):
        s.rows("DELETE FROM `$.t` WHERE id = 2")
    expect("The snapshot's rows", s.rows("SELECT id FROM `$.backup`"), [(1,)])


def _start(s: Scratch, sql: str, job_id: str) -> QueryJob:
    job_config = query_config(None, STEP)
    return s.cloud.bigquery.query(sql, job_config, job_id, job_retry=None, **s.cloud.limits)
