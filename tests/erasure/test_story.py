"""Three people are erased everywhere, come back on day 60, and are erased again."""

import json
from datetime import timedelta

from tests.erasure.shop import (
    CARTS,
    EVENT,
    EVENTS,
    HOLD,
    IDS,
    INVOICES,
    MART,
    ORDERS,
    THREE,
    USERS,
    email,
    phone,
)

GONE = ("ann", "bob", "cyd")
COUNSEL = "counsel@example.com"
SECRETS = [text for name in GONE for text in (email(name), str(IDS[name]), phone(name))]


def test_three_people_are_erased_and_kept_erased(shop):
    sandbox = shop.sandbox
    shop.configure(purge={"approvers": [COUNSEL]})
    sandbox.grant(COUNSEL, "*", "*")

    def approve_and_apply(plan):
        shop.run("purge", "approve", plan["id"], "--yes", "--impersonate", COUNSEL)
        assert shop.run("purge", "apply", plan["id"], "--yes")["state"] == "done"

    assert shop.statuses() == {
        **dict.fromkeys((USERS, EVENTS, ORDERS, CARTS, MART), "covered"),
        INVOICES: "redacted",
        HOLD: "exempt",
        "acme.marts.totals": "downstream",
    }
    before = shop.rows()
    others = [row for row in before if row[1] not in GONE or row[0] == HOLD]

    assert shop.add()["added"] == 3
    assert shop.add()["added"] == 0
    assert shop.states() == {"DSR-1": "open"}
    plan = shop.run("erasure", "plan")
    assert (plan["rows"], plan["shared"]) == (len(before) - len(others), 1)
    stages = {part["target"]: part["stage"] for part in plan["selection"]["batch"]["parts"]}
    assert stages[ORDERS] < stages[MART]
    shop.run("purge", "apply", plan["id"], "--yes", exits=2)
    assert shop.rows() == before
    approve_and_apply(plan)

    erased = shop.rows()
    assert [row for row in erased if row in others] == others
    kept = [json.loads(row[2]) for row in erased if row not in others]
    nothing = {"customer_id": None, "name": None, "address": None}
    assert kept == [{"who": name, **nothing, "total": 9} for name in GONE]
    assert shop.states() == {"DSR-1": "erased"}
    assert shop.run("erasure", "plan")["id"] is None
    assert shop.returned() == {}

    sandbox.advance(timedelta(days=60))
    assert plan["selection"]["id_table"].split(".")[-1] not in [
        each.table_id for each in sandbox.admin.list_tables("acme.backup")
    ]
    backfill = shop.shard(200)
    sandbox.table(backfill, EVENT, shop.events("ann", "dee"))
    sandbox.load(ORDERS, [shop.order("bob", 89), shop.order("eli", 88)])
    # Ann was given by her address, and her row of the directory is long gone.
    assert shop.returned() == {backfill: 2, ORDERS: 1}
    assert shop.states() == {"DSR-1": "returned"}
    audit = shop.run("erasure", "verify", shop.file(f"{THREE}{email('eli')},\n"))["people"]
    assert [(each["row"], each["state"], each["reference"], each["rows"]) for each in audit] == [
        (2, "returned", "DSR-1", 2),
        (3, "returned", "DSR-1", 1),
        (4, "erased", "DSR-1", 0),
        (5, "unknown", None, 3),
    ]

    arrived = [row for row in shop.rows() if row not in erased and row[1] not in GONE]
    approve_and_apply(again := shop.run("erasure", "plan"))
    assert (again["rows"], again["people"]) == (3, 2)
    assert shop.rows() == sorted(erased + arrived)
    assert shop.states() == {"DSR-1": "erased"}
    assert shop.returned() == {}

    shop.run("erasure", "status", "DSR-1", "--html", "page.html")
    page = (shop.steward.folder / "page.html").read_text(encoding="utf-8")
    for said in (
        "Certificate of erasure",
        plan["id"],
        again["id"],
        INVOICES,
        "redacted",
        "Legal hold",
    ):
        assert said in page
    assert "no matching row" in page
    assert page.count(COUNSEL) >= 2

    [key] = sandbox.rows("SELECT secret FROM `acme-ops.bq_steward_erasure_register.key`")
    jobs = sandbox.client("acme-ops").list_jobs(all_users=True)
    shown = json.dumps([job.to_api_repr() for job in jobs]) + page + sandbox.slack_text()
    assert "SHA256" in shown
    stored = "".join(
        str(list(sandbox.admin.list_rows(item)))
        for dataset in sandbox.admin.list_datasets("acme-ops")
        for item in sandbox.admin.list_tables(dataset.reference)
        if item.table_type == "TABLE"
    )
    assert key["secret"] not in shown
    assert [text for text in SECRETS if text in (shown + stored).lower()] == []
