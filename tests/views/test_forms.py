"""`show_as`: the forms, their rules, and the key of the hashes."""

from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime

import pytest
from google.api_core.exceptions import BadRequest, Forbidden

from bq_steward.runtime.errors import InputError
from bq_steward.runtime.tabular import Row
from bq_steward.views.rules import parse_rules
from bq_steward.views.sync import apply_plan
from tests.views.crm import ANALYST, KEY, OFFICER, field, held, reasons, struct

HEADER = "table,column,pii,show_as"
KEY_DATASET = "/bigquery/v2/projects/acme-ops/datasets/bq_steward_views_key"


def rules(crm, *rows):
    crm.rules(*rows, header=HEADER)


def hashed(crm):
    crm.table()
    rules(crm, "*,email,yes,hash")
    crm.sync(adopt=True)
    return crm.safe()[0]["email"]


def key_check(crm):
    checks = crm.steward.run("doctor", "--json").json["checks"]
    [check] = (each for each in checks if each["name"].startswith("Key of"))
    return check


def parsed(*cells):
    return parse_rules([Row(1, ("Table", "Column", "PII", "Show As")), Row(2, cells)], "pii.csv")


@pytest.mark.parametrize(
    ("cell", "form"),
    [("HASH", "hash"), ("Ｙｅａｒ", "year"), ("`domain`", "domain"), ("年月", "month"), ("-", "")],
)
def test_forms_are_read_as_people_type_them(cell, form):
    assert parsed("users", "email", "", cell)[0].form == form


@pytest.mark.parametrize(
    ("pii", "cell", "cause"),
    [("", "hahs", 'Did you mean "hash"'), ("", "year, month", "one of"), ("no", "hash", "is no")],
)
def test_doubtful_form_names_its_row(pii, cell, cause):
    with pytest.raises(InputError, match=f"row 2: .*{cause}"):
        parsed("users", "email", pii, cell)


@pytest.mark.parametrize("authorize", ["dataset", "view"])
def test_hashes_join_across_sources_and_shards_and_the_reader_gets_no_key(crm, authorize):
    shop = {"source": "acme.shop", "full": "acme.shop_full", "restricted": "acme.crm_safe"}
    crm.configure(shop | {"authorize": authorize}, authorize=authorize)
    crm.table()
    orders = [{"id": "1", "email": "user@example.com"}, {"id": "2", "email": None}]
    crm.sandbox.table("acme.shop.orders_20260101", {"id": "STRING", "email": "STRING"}, orders)
    rules(crm, '*,"id,email",yes,hash')
    changes = [(each["action"], each["target"]) for each in crm.apply("--adopt").json["changes"]]
    assert {("create", KEY), ("authorize", KEY.rpartition(".")[0])} <= set(changes)

    def ask(sql):
        return crm.sandbox.rows(sql, ANALYST)

    join = "SELECT plan FROM `acme.crm_safe.users` JOIN `acme.crm_safe.orders` USING (id, email)"
    assert ask(join) == [{"plan": "pro"}]
    assert [row["email"] for row in crm.safe("orders")].count(None) == 1
    assert crm.apply().json["changes"] == []

    # Neither the table, nor the view's own SQL with a guess in the source's place, nor a view.
    analyst = crm.sandbox.client("acme", ANALYST)
    sql = analyst.get_table("acme.crm_safe.users").view_query
    guess = "(SELECT 1 AS id, 'user@example.com' AS email, '' AS plan)"
    own_sql = sql.replace("`acme.crm.users`", guess)
    assert crm.sandbox.rows(own_sql)[0]["email"] == crm.safe()[0]["email"]
    for attempt in (f"SELECT * FROM `{KEY}`", own_sql, f"CREATE VIEW acme.crm_safe.x AS {own_sql}"):
        with pytest.raises(Forbidden):
            ask(attempt)
    with pytest.raises(Forbidden):
        list(analyst.list_rows(KEY))
    with pytest.raises(Forbidden):
        crm.sandbox.rows(f"SELECT * FROM `{KEY}`", OFFICER)
    with pytest.raises(BadRequest):
        ask("SELECT inner_pad FROM `acme.crm_safe.users`")
    # Nor is it in any text that the most privileged reader of metadata could come by.
    [pads] = crm.sandbox.rows(f"SELECT * FROM `{KEY}`")
    jobs = [job._properties for job in crm.admin.list_jobs("acme-ops", all_users=True)]
    state = crm.sandbox.rows("SELECT body FROM `acme-ops.bq_steward_views.keys`")
    texts = repr([sql, jobs, state, crm.sandbox.slack()])
    assert len(jobs) > 3
    for secret in (crm.key(), *pads.values()):
        assert secret.hex() not in texts
        assert b64encode(secret).decode() not in texts


def test_times_bytes_and_json_have_their_forms(crm):
    types = {"at": "TIMESTAMP", "local": "DATETIME", "photo": "BYTES", "extra": "JSON"}
    moment = "1990-07-27 12:34:56"
    crm.table(schema=types, rows=[{"at": moment, "local": moment, "photo": "/w==", "extra": None}])
    rules(crm, "users,at,,year", "users,local,,month", "users,photo,,hash", "users,extra,,present")
    crm.sync()
    [row] = crm.safe()
    assert len(row.pop("photo")) == 64
    month = datetime.fromisoformat("1990-07-01")
    assert row == {"at": datetime(1990, 1, 1, tzinfo=UTC), "local": month, "extra": False}
    assert "row 2" in str(crm.sandbox.rows("SELECT * FROM `acme-ops.bq_steward_views.exposures`"))


@pytest.mark.parametrize(
    ("rule", "cause"),
    [("users,id,,year", "crm.users.id is INT64"), ("users,plan.owner,,hash", "cannot reach")],
)
def test_form_that_does_not_fit_names_the_row_and_changes_nothing(crm, rule, cause):
    crm.table()
    crm.sync(adopt=True)
    rules(crm, "users,email,,hash", rule)
    crm.sandbox.clear_requests()
    outcome = crm.apply()
    assert outcome.exit_code == 2
    assert "pii.csv, row 3" in outcome.json["error"]
    assert cause in outcome.json["error"]
    assert crm.writes() == []


def test_struct_stands_for_its_fields_and_a_later_one_is_held(crm):
    born = field("born", "DATE")
    crm.table(schema=[struct("kin", born)])
    rules(crm, "users,kin,,year")
    crm.sync()
    row = {"kin": {"born": "1990-07-27", "died": "2020-02-02"}}
    crm.table(schema=[struct("kin", born, field("died", "DATE"))], rows=[row])
    assert held(crm.sync()) == ["users.kin.died"]
    assert crm.safe() == [{"kin": {"born": date(1990, 1, 1)}}]
    rules(crm, "users,kin,,year", "users,kin.died,,year")
    assert reasons(crm.sync()) == {"crm_safe.users": "adds kin.died as year"}


def test_shown_column_is_hidden_when_its_key_cannot_be_made(crm):
    crm.table()
    rules(crm, "users,plan,yes")
    crm.sync(adopt=True)
    rules(crm, "users,plan,yes", "users,email,yes,hash")
    crm.sandbox.fault(method="POST", path="bq_steward_views_key/tables", status=403, times=99)
    crm.sync(problems=1)
    assert crm.safe() == [{"id": 1}]
    crm.sandbox.clear_faults()
    crm.sync()
    assert len(crm.safe()[0]["email"]) == 64


def test_view_of_a_missing_table_goes_only_if_its_form_is_withdrawn(crm):
    hashed(crm)
    crm.table("other")
    crm.drop("users")
    crm.sync()
    assert "users" in crm.views()
    rules(crm, "*,email,yes,domain")
    crm.sync()
    assert "users" not in crm.views()


def test_two_first_syncs_make_one_key(crm):
    crm.table()
    rules(crm, "*,email,yes,hash")
    plans = [crm.plan(adopt=True) for _ in range(2)]
    with ThreadPoolExecutor() as pool:
        outcomes = list(pool.map(lambda plan: apply_plan(plan, crm.steward.cloud()), plans))
    assert [each.problems for each in outcomes] == [[], []]
    assert len(crm.key()) == 64
    assert crm.sync().changes == []


def test_lost_key_stops_the_sync_until_it_is_restored(crm):
    before = hashed(crm)
    assert key_check(crm)["status"] == "ok"
    crm.admin.copy_table(KEY, f"{KEY}_saved").result()
    keys = "acme-ops.bq_steward_views.keys"
    for loss, cause in [
        (f"UPDATE `{KEY}` SET inner_pad = outer_pad WHERE TRUE", "not the one"),
        (f"DELETE FROM `{KEY}` WHERE TRUE", "gone"),
        (f"DROP TABLE `{KEY}`", "gone"),
        (f"DROP TABLE `{keys}`", "gone"),
    ]:
        crm.sandbox.rows(loss)
        outcome = crm.apply("--adopt")
        assert (outcome.exit_code, cause in outcome.json["error"]) == (1, True)
    assert key_check(crm)["status"] == "failed"
    crm.admin.copy_table(f"{KEY}_saved", KEY).result()
    assert crm.apply().exit_code == 0
    assert crm.safe()[0]["email"] == before


def test_wiped_authorization_is_restored_and_a_reader_of_the_key_is_reported(crm):
    before = hashed(crm)
    crm.sandbox.call("PATCH", KEY_DATASET, {"access": [{"role": "READER", "userByEmail": ANALYST}]})
    assert f"{ANALYST} may read {KEY}" in crm.sync().warnings[0]
    assert key_check(crm)["status"] == "failed"
    entries = crm.sandbox.call("GET", KEY_DATASET)["access"]
    crm.sandbox.call("PATCH", KEY_DATASET, {"access": [e for e in entries if "role" not in e]})
    assert crm.safe()[0]["email"] == before
