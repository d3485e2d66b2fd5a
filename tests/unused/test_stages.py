"""The pure parts: the fold, the messages, the files of decisions and dbt's settings."""

import json
from datetime import UTC, date, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bq_steward.ledger._notice_signs import with_notice, without_notice
from bq_steward.runtime.config.model import Config
from bq_steward.runtime.errors import InputError
from bq_steward.runtime.names import TableName
from bq_steward.runtime.slack_text import layout
from bq_steward.unused import tables_to, tables_to_keep
from bq_steward.unused._model.findings import Finding
from bq_steward.unused._model.stages import Cases, Happening
from bq_steward.unused._report.notices import compose, owed
from bq_steward.unused._stages.status import stages_of
from bq_steward.unused._stages.switching_off import switch_off
from bq_steward.warehouse._dbt import read_manifest

START = datetime(2026, 3, 1, 12, tzinfo=UTC)
CONFIG = Config(project="p", slack={"channel": "C1"}, unused={"projects": ["p"]})


def story(text, name="t", owner=None):
    """An event a day. A notice runs 14 days, and a snapshot 90."""
    table = TableName("p", "d", name)
    facts = {"finding": Finding(table, "unused", 1, "", owner=owner), "days": 14}
    for day, kind in enumerate(text.split()):
        at = START + timedelta(days=day)
        moment = at + timedelta(days=90) if kind == "retiring" else None
        yield Happening(table=table, kind=kind, at=at, moment=moment, **facts)


@pytest.mark.parametrize(
    ("text", "day", "stage"),
    [
        ("noticed told", 14.9, "noticed"),
        ("noticed told noticed told", 15, "due"),
        ("noticed unreached", 400, "noticed"),
        ("noticed told objected told", 20, "objected"),
        ("noticed told objected noticed", 20, "noticed"),
        ("noticed told retiring", 20, "due"),
        ("noticed told retiring objected dropped", 20, "retired"),
        ("noticed told dropped", 20, "gone"),
        ("retiring", 1, None),
        ("retiring dropped objected missed", 89, "missed"),
        ("retiring dropped missed", 90, "gone"),
        ("retiring dropped missed reappeared", 200, "rebuilt"),
        ("retiring dropped restoring posted reappeared", 9, "rebuilt"),
        ("retiring dropped reappeared restored missed", 9, "restored"),
    ],
)
def test_a_stage_follows_from_the_events_and_the_time(text, day, stage):
    [case] = Cases(reversed(list(story(text)))).latest.values()
    assert case.stage(START + timedelta(days=day)) == stage


@given(st.text())
def test_a_description_is_as_it_was_once_the_notice_has_gone(description):
    noticed = with_notice(description, "keep it", date(2026, 1, 1))
    assert without_notice(with_notice(noticed, "keep it", date(2026, 2, 2))) == description


def test_an_owner_of_many_tables_gets_one_message_and_text_stays_text():
    events = (e for n in range(700) for e in story("noticed", f"t{n}", "<!channel> {}"))
    [due] = owed(Cases(events).rounds, CONFIG, START)
    post = compose(due, CONFIG, START)
    [message] = layout(post)
    assert "&lt;!channel&gt; {}" in json.dumps(message)
    assert "unused keep" in json.dumps(message)
    assert post.attachment.content.count("from 2026-03-15") == 700


def saved(tmp_path, text):
    (tmp_path / "f.csv").write_text(text, encoding="utf-8")
    return tmp_path / "f.csv"


@pytest.mark.parametrize(
    ("text", "wishes"),
    [
        ("table,decision,reason\np.d.a,Keep,Nobody has read it in 9 days\np.d.b,later,", ["a "]),
        ("table,decision,reason\np.d.a,keep,Audit\np.d.b,,Mine\np.d.c,no,", ["a Audit"]),
        ("table;decision\np.d.a;KEEP - the law\np.d.b;retire\nTotal;", ["a the law"]),
        ("table,Keep?,Note,Comment\np.d.a,x,,Ana's\np.d.b,for Q4,,", ["a Ana's", "b for Q4"]),
        ("table,verdict,Keep until\np.d.a,keep,2031/1/2 0:00\np.d.b,unused,x", ["a 2031-01-02"]),
        ("table,until\np.d.a,30.12.2031\np.d.b,2 Jan 2031", ["a 2031-12-30", "b 2031-01-02"]),
        ("table,reason\np.d.a,Audit\np.d.b,", ["a Audit", "b "]),
    ],
)
def test_rows_marked_keep_are_read_with_their_reasons(tmp_path, text, wishes):
    found = tables_to_keep(saved(tmp_path, text), or_all=True)
    assert [f"{each.table.table} {each.until or each.reason}" for each in found] == wishes


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("table,verdict\np.d.a,unused", "has no table to keep"),
        ("table,keep,until\np.d.a,x,01/02/2031", 'row 2: write the date "01/02/2031"'),
        ("table,decision\norders,keep", 'row 2: "orders" is not a table name'),
    ],
)
def test_a_file_that_keeps_nothing_for_sure_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        tables_to_keep(saved(tmp_path, text), or_all=True)


def test_notice_and_restore_take_their_own_word_and_retire_does_not(tmp_path):
    def chosen(verb, word):
        file = saved(tmp_path, f"table,decision\np.d.a,{word}\np.d.b,retire\np.d.c,keep")
        return [name.table for name in tables_to(verb, file)]

    assert chosen("notice", "Notice") == chosen("restore", "drop") == ["a", "b"]
    assert chosen("restore", "restore") == ["a"]
    with pytest.raises(InputError, match="is no decision"):
        chosen("retire", "notice")


def test_dbt_settings_break_no_model_that_stays(tmp_path):
    def node(name, *needs, kind="model", folder=()):
        where = {"fqn": ["shop", *folder, name], "database": "p", "schema": "d", "alias": name}
        return {"resource_type": kind, "depends_on": {"nodes": needs}, **where}

    nodes = {
        "leaf": node("leaf", "below"),
        "below": node("below", kind="snapshot"),
        "check": node("check", "leaf", kind="test"),
        "needed": node("needed", "deeper"),
        "deeper": node("deeper"),
        "sales": node("sales"),
        "live": node("live", "needed", folder=["sales"]),
    }
    manifest = json.dumps({"nodes": nodes, "disabled": {"earlier": [node("earlier")]}})
    due = ("leaf", "below", "needed", "deeper", "sales", "earlier")
    cases = Cases(event for name in due for event in story("noticed told", name))
    stages = stages_of(cases.rounds, CONFIG, START + timedelta(days=20))
    result = switch_off(stages, read_manifest(saved(tmp_path, manifest)))
    off = {"+enabled": False}
    assert result.settings == {
        "models": {"shop": {"earlier": off, "leaf": off}},
        "snapshots": {"shop": {"below": off}},
    }
    assert sorted(note.split()[0] for note in result.notes) == ["deeper", "needed", "sales"]
