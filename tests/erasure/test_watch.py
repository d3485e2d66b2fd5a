"""What a check reads, how long people are watched, and what the worker says."""

from datetime import timedelta

import pytest

from tests.erasure.shop import EVENT, IDS, ORDERS, SECTION, email

DAY = timedelta(days=1)
#: The judges hear these statements in the other tests, and are slow.
same_statements = pytest.mark.unjudged
WORKER = "shard-purge-worker"
ANN = f"email\n{email('ann')}"


@pytest.fixture
def shop(bare):
    bare.seed(small=True)
    return bare


@pytest.fixture
def erased(shop):
    shop.add(ANN)
    shop.plan = shop.erase()
    return shop


@same_statements
def test_a_check_reads_only_what_was_written_since(erased):
    sandbox = erased.sandbox
    sandbox.advance(DAY)
    assert erased.run("erasure", "check")["tables_read"] == 0
    days = [{"day": f"2020-01-0{day}", "customer_id": 1} for day in (1, 2, 3, 4)]
    layout = {"timePartitioning": {"type": "DAY", "field": "day"}, "numBytes": str(4 * 10**9)}
    sandbox.table("acme.web.big", {"day": "DATE", "customer_id": "INT64"}, days[:3], **layout)
    sandbox.advance(DAY)
    assert erased.run("erasure", "check")["tables_read"] == 1
    sandbox.table(erased.shard(0), {"user_id": "STRING"}, [{"user_id": "1"}], numBytes=str(10**9))
    sandbox.load("acme.web.big", days[3:])
    found = erased.run("erasure", "check")
    assert (found["tables_read"], round(found["bytes_processed"], -6)) == (2, 2 * 10**9)

    # A column that becomes an identifier is read although nothing was written.
    sandbox.table("acme.web.old", {"buyer": "INT64"}, [{"buyer": IDS["ann"]}])
    assert erased.returned() == {}
    more = {"user_id": {"columns": ["user_id", "customer_id", "buyer"]}}
    erased.configure(identifiers=SECTION["identifiers"] | more)
    assert erased.returned() == {"acme.web.old": 1}
    assert erased.returned() == {"acme.web.old": 1}
    sandbox.rows("DELETE FROM `acme.web.old` WHERE TRUE")
    assert erased.returned() == {}
    assert erased.states() == {"DSR-1": "erased"}


def test_a_return_is_found_in_every_kind_of_partition(shop):
    sandbox, ann = shop.sandbox, {"customer_id": IDS["ann"]}
    old = {"customer_id": 1, "at": "2020-01-01 05:00:00", "bucket": 5}
    ranges = {"field": "bucket", "range": {"start": "0", "end": "100", "interval": "10"}}
    cases = {
        "hours": (
            {"timePartitioning": {"type": "HOUR", "field": "at"}},
            {"at": "2020-12-31 23:59:59"},
        ),
        "months": (
            {"timePartitioning": {"type": "MONTH", "field": "at"}},
            {"at": "2020-12-31 23:59:59"},
        ),
        "years": (
            {"timePartitioning": {"type": "YEAR", "field": "at"}},
            {"at": "2021-12-31 23:59:59"},
        ),
        "nulls": ({"timePartitioning": {"type": "DAY", "field": "at"}}, {}),
        "ancient": (
            {"timePartitioning": {"type": "DAY", "field": "at"}},
            {"at": "1900-01-01 00:00:00"},
        ),
        "ranges": ({"rangePartitioning": ranges}, {"bucket": 99}),
        "beyond": ({"rangePartitioning": ranges}, {"bucket": 100}),
        "ingested": ({"timePartitioning": {"type": "DAY"}}, {}),
        "streamed": ({"timePartitioning": {"type": "DAY"}}, {}),
        "updated": ({"timePartitioning": {"type": "DAY", "field": "at"}}, None),
    }
    columns = {"customer_id": "INT64", "at": "TIMESTAMP", "bucket": "INT64"}
    for name, (layout, _) in cases.items():
        sandbox.table(f"acme.web.{name}", columns, [old], **layout)
    shop.add(ANN)
    shop.erase()
    sandbox.advance(DAY)
    for name, (_, row) in cases.items():
        table = f"acme.web.{name}"
        if name == "streamed":
            sandbox.admin.insert_rows_json(table, [ann])
        elif name == "updated":
            sandbox.rows(f"UPDATE `{table}` SET customer_id = {IDS['ann']} WHERE TRUE")
        else:
            sandbox.load(table, [ann | row])
    assert shop.returned() == {f"acme.web.{name}": 1 for name in cases}


@same_statements
def test_a_table_that_cannot_be_read_is_no_clean_table(erased):
    sandbox, shard = erased.sandbox, erased.shard(0)
    sandbox.table(shard, EVENT, erased.events("ann"))
    sandbox.load(ORDERS, [erased.order("dee", 0)])
    sandbox.fault(body=f"SHA256.*{shard}", status=403, reason="accessDenied", times=None)
    assert erased.run("erasure", "check", exits=1)["unread"] == [shard]
    assert erased.states() == {"DSR-1": "incomplete"}
    sandbox.clear_faults()
    assert erased.returned() == {shard: 2}


def test_a_restore_takes_its_people_off_the_watch(erased):
    erased.run("purge", "restore", erased.plan["id"], "--yes")
    assert erased.returned() == {}
    assert erased.states() == {"DSR-1": "open"}
    again = erased.run("erasure", "plan")
    assert (again["rows"], again["restored"]) == (erased.plan["rows"], 1)
    assert again["id"] in erased.run("erasure", "withdraw", "DSR-1", "--yes", exits=2)["error"]
    erased.run("purge", "cancel", again["id"])
    assert erased.run("erasure", "withdraw", "DSR-1", "--yes") == {"withdrawn": 1}
    assert (erased.states(), erased.hashes()) == ({"DSR-1": "withdrawn"}, [])
    assert erased.run("erasure", "plan")["id"] is None
    assert erased.add(ANN)["added"] == 1


@same_statements
def test_hashes_go_when_the_watch_ends_and_the_request_stays_on_record(erased):
    erased.sandbox.advance(399 * DAY)
    erased.add(f"email\n{email('bob')}", "DSR-2")
    assert erased.run("erasure", "check")["released"] == 0
    erased.sandbox.advance(2 * DAY)
    assert erased.run("erasure", "check")["released"] == 1
    assert len(erased.hashes()) == 1
    erased.sandbox.table(erased.shard(0), EVENT, erased.events("ann"))
    assert erased.returned() == {}
    assert erased.states() == {"DSR-1": "erased", "DSR-2": "open"}


@same_statements
def test_a_lost_key_is_an_error_and_not_a_clean_check(erased):
    erased.sandbox.admin.delete_table("acme-ops.bq_steward_erasure_register.key")
    for command in (["check"], ["add", erased.file(ANN)], ["verify", erased.file(ANN)]):
        assert "no longer holds the key" in erased.run("erasure", *command, exits=1)["error"]


@same_statements
def test_the_worker_checks_daily_and_says_each_thing_once(erased):
    sandbox, steward = erased.sandbox, erased.steward
    received = sandbox.now() - 25 * DAY
    erased.add(f"email,received\n{email('bob')},{received:%F}", "DSR-<2>")
    sandbox.advance(DAY)
    sandbox.table(erased.shard(100), EVENT, erased.events("ann"))
    sandbox.table("acme.scratch.export", {"email": "STRING"})
    steward.deploy(WORKER)
    before, told = erased.rows(), len(sandbox.slack())

    def sweep():
        nonlocal told
        steward.schedule(WORKER)
        news, told = sandbox.slack()[told:], len(sandbox.slack())
        return [message["text"] for message in news]

    assert sweep() == [
        "Erased people have returned",
        "Erasure requests are due",
        "Erasures do not cover some tables",
    ]
    assert "`DSR-&lt;2&gt;` is due on" in sandbox.slack_text()
    assert sweep() == []
    sandbox.advance(DAY)
    assert sweep() == []
    sandbox.advance(5 * DAY)
    assert sweep() == ["Erasure requests are due"]
    assert "is overdue since" in sandbox.slack_text()
    assert len(sandbox.rows("SELECT * FROM `acme-ops.bq_steward_erasure.checks`")) == 3
    assert erased.rows() == before
    assert erased.states() == {"DSR-<2>": "overdue", "DSR-1": "returned"}

    status = erased.run("status", exits=1)
    kinds = {each["kind"] for each in status["waiting"] if each["job"] == "erasure"}
    assert kinds == {"returned", "overdue", "uncovered"}
    checks = erased.run("doctor", exits=1)["checks"]
    said = {each["name"]: each["status"] for each in checks if each["job"] == "erasure"}
    assert said == {"Erasure map": "warning", "Erasure register": "ok", "Runs": "failed"}

    erased.run("erasure", "status", "--html", "page.html")
    page = (steward.folder / "page.html").read_text(encoding="utf-8")
    assert ("DSR-&lt;2&gt;" in page, "Certificate" in page) == (True, False)
    for command in (["status"], ["check"], ["verify", erased.file(ANN)], ["plan"]):
        assert "DSR-1" in steward.run("erasure", *command).stdout


@same_statements
def test_a_retired_table_is_a_copy_and_cannot_bring_people_back_unseen(shop):
    shop.sandbox.clear_faults()  # a retirement needs the job history
    shop.configure(sections={"unused": {"projects": ["acme"]}}, projects=["acme", "acme-ops"])
    shard = shop.shard(20)
    shop.run("unused", "retire", shard, "--yes", "--force")
    shop.add(ANN)
    shop.erase()
    shop.run("erasure", "status", "DSR-1", "--html", "page.html")
    assert "bq_steward_retired" in (shop.steward.folder / "page.html").read_text(encoding="utf-8")
    assert shop.steward.run("unused", "restore", shard, "--yes").exit_code
    shop.run("unused", "restore", shard, "--yes", "--force")
    assert shop.returned() == {shard: 2}
