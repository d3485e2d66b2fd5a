from dataclasses import replace
from datetime import UTC, datetime

import pytest
from google.api_core.exceptions import Forbidden

from bq_steward.runtime.errors import StewardError
from bq_steward.runtime.names import TableName
from bq_steward.runtime.state import Event, StateTable, read_together

NOON = datetime(2026, 1, 1, 12, tzinfo=UTC)


class Reading(Event):
    """A test's event."""

    run: str = "a"
    table: TableName = TableName("p", "d", "t")
    rows: int | None = None
    at: datetime = NOON
    notes: tuple[str, ...] = ()


READINGS = StateTable("test", "readings", Reading, key=lambda e: e.table, scope=lambda e: e.run)
DATASET = "acme-ops.bq_steward_test"


def test_unwritten_state_is_empty_and_unreadable_state_is_an_error(steward):
    assert READINGS.read(steward.cloud()) == []
    READINGS.load(steward.cloud(), [Reading()])
    with pytest.raises(Forbidden):
        READINGS.read(steward.cloud("stranger@example.com"))


@pytest.mark.parametrize(("first_wins", "rows"), [(False, 3), (True, 1)])
def test_one_event_counts_for_a_key(steward, first_wins, rows):
    state, cloud = replace(READINGS, first_wins=first_wins), steward.cloud()
    state.load(cloud, [Reading(rows=1), Reading(rows=2)])
    state.stream(cloud, [Reading(rows=3)])
    assert state.read(cloud) == [Reading(rows=rows)]


def test_filters(steward):
    cloud = steward.cloud()
    old, new = Reading(run="z"), Reading(run="b", table="p.d.other")
    READINGS.load(cloud, [old])
    between = cloud.now()
    READINGS.load(cloud, [new])
    assert READINGS.read(cloud) == [old, new]
    assert READINGS.read(cloud, scopes=["z"]) == READINGS.read(cloud, keys=["p.d.t"]) == [old]
    assert READINGS.read(cloud, since=between) == [new]


def test_tables_are_read_in_one_job_whichever_of_them_exist(steward):
    cloud = steward.cloud()
    firsts, unwritten = (replace(READINGS, name=name, first_wins=True) for name in ("a", "b"))
    for rows in (1, 2):
        for table in (READINGS, firsts):
            table.stream(cloud, [Reading(rows=rows), Reading(run="other")])

    def read():
        tables = [unwritten, READINGS, firsts]
        stored = read_together(cloud, tables, scopes=["a"])
        return [[each.rows for each in stored.of(table)] for table in tables]

    steward.sandbox.clear_requests()
    assert read() == [[], [2], [1]]
    assert [call["method"] for call in steward.sandbox.requests()].count("POST") == 1
    steward.sandbox.admin.delete_table(f"{DATASET}.a")
    assert read() == [[], [2], []]
    with pytest.raises(Forbidden):
        read_together(steward.cloud("stranger@example.com"), [READINGS, unwritten])


def test_dashboard_view_has_typed_columns(steward):
    READINGS.stream(steward.cloud(), [Reading(rows=7, notes=["x"])])
    [row] = steward.sandbox.rows(f"SELECT * EXCEPT (recorded_at) FROM `{DATASET}.readings_current`")
    assert row == {"run": "a", "table": "p.d.t", "rows": 7, "at": NOON, "notes": '["x"]'}


def test_streaming_waits_for_a_new_table(steward):
    steward.sandbox.fault(path="insertAll", reason="notFound", times=2)
    READINGS.stream(steward.cloud(), [Reading()])
    assert READINGS.read(steward.cloud()) == [Reading()]


@pytest.mark.parametrize("write", [READINGS.load, READINGS.stream])
def test_dropped_table_is_created_again(steward, write):
    cloud = steward.cloud()
    write(cloud, [Reading(rows=1)])
    steward.sandbox.admin.delete_dataset(DATASET, delete_contents=True)
    write(cloud, [Reading(rows=2)])
    assert READINGS.read(cloud) == [Reading(rows=2)]


def test_load_whose_reply_is_lost_is_stored_once(steward):
    steward.sandbox.fault(path="^/upload", when="after")
    READINGS.load(steward.cloud(), [Reading()])
    assert len(steward.sandbox.rows(f"SELECT key FROM `{DATASET}.readings`")) == 1


def test_newer_format_is_refused_not_skipped(steward):
    replace(READINGS, format_version=2).load(steward.cloud(), [Reading()])
    with pytest.raises(StewardError, match=r"format version 2.*Upgrade"):
        READINGS.read(steward.cloud())
