"""Views follow their tables."""

from datetime import timedelta

import pytest

from tests.views.crm import ANALYST, TAG, USER, USERS, field, held, reasons, struct


@pytest.fixture
def crm(crm):
    crm.configure(new_columns="expose")
    return crm


def test_an_unchanged_sync_writes_only_its_run_in_few_requests(crm):
    for number in range(12):
        crm.table(f"t{number}", [field("id", description="Key")], description="About")
    crm.table()
    crm.apply()
    crm.sandbox.clear_requests()
    assert crm.apply().json["changes"] == []
    assert crm.writes("/datasets") == [("POST", "bq_steward_views/tables/runs/insertAll")]
    assert crm.writes("/jobs") == []
    assert len(crm.sandbox.requests()) <= 20


def test_views_are_updated_in_place_and_say_why(crm):
    crm.table()
    crm.sync()
    crm.table(schema={"id": "STRING", "email": "STRING", "tier": "INT64"})
    crm.sandbox.clear_requests()
    why = "drops plan; retypes id to STRING; adds tier"
    assert reasons(crm.sync()) == {"crm_safe.users": why, "crm_full.users": why}
    assert crm.writes() == [("PATCH", "crm_safe/tables/users"), ("PATCH", "crm_full/tables/users")]
    assert crm.admin.get_table("acme.crm_safe.users").schema[0].field_type == "STRING"


def test_null_structs_stay_null_and_arrays_keep_their_order(crm):
    tags = struct("tags", field("label"), field("secret"), mode="REPEATED")
    items = struct("items", field("sku"), field("secret"), tags, mode="REPEATED")
    schema = [field("id", "INT64"), struct("home", field("city"), field("secret")), items]
    skus = [
        {"sku": sku, "tags": [{"label": "z"}, {"label": None}, {"label": "a"}]} for sku in "cab"
    ]
    rows = [
        {"id": 1, "home": None, "items": skus},
        {"id": 2, "home": {"city": None}, "items": []},
    ]
    crm.table(schema=schema, rows=rows)
    crm.rules("users,home.secret", "users,items.secret", "users,items.tags.secret")
    crm.sync()
    assert sorted(crm.safe(), key=lambda row: row["id"]) == rows


def test_descriptions_are_carried_as_text_and_kept_current(crm):
    about = "Say \"hi\" \\ `now`;\n\t--日本語 😀 ''' {{ x }}"

    def describe(table, city):
        home = struct("home", field("city", description=city), description=about)
        crm.table(schema=[home, field("email", description="Private")], description=table)

    def described(dataset):
        view = crm.admin.get_table(f"acme.{dataset}.users")
        home = view.schema[0]
        return view.description, home.description, home.fields[0].description or None

    describe(about, "City")
    crm.sync()
    assert described("crm_safe") == described("crm_full") == (about, about, "City")
    assert crm.sync().changes == []
    describe(None, None)
    assert reasons(crm.sync())["crm_safe.users"] == "new description of the table, home.city"
    assert described("crm_safe") == (None, about, None)
    assert crm.sync().changes == []


def test_odd_names_stay_names(crm):
    inner = struct("src", field("select"), field("_offset1"), field("it's <a>"), mode="REPEATED")
    row = {"src": [{"select": "a", "_offset1": "b", "it's <a>": "c"}], "名前 --": "d"}
    crm.table("顧客 list-1", [inner, field("名前 --"), field("電話")], [row])
    crm.rules("顧客 list-1,電話")
    crm.sync()
    assert crm.safe("顧客 list-1") == [row]
    assert crm.sync().changes == []


def test_ingestion_time_partitions_can_be_filtered_through_the_view(crm):
    crm.table(timePartitioning={"type": "DAY"}, requirePartitionFilter=True)
    crm.sync()
    sql = "SELECT id FROM acme.crm_safe.users WHERE partition_time {} TIMESTAMP '2020-01-01'"
    assert crm.sandbox.rows(sql.format(">"), ANALYST) == [{"id": 1}]
    assert crm.sandbox.rows(sql.format("<"), ANALYST) == []


def test_hiding_a_required_partition_column_is_a_warning(crm):
    by_birth = {"timePartitioning": {"type": "DAY", "field": "born"}}
    crm.table(schema={"id": "INT64", "born": "DATE"}, requirePartitionFilter=True, **by_birth)
    crm.rules("users,born")
    assert "requires a filter on born" in crm.plan().warnings[0]


def test_a_view_edited_by_hand_is_put_back_first(crm):
    crm.table()
    crm.sync()
    crm.edit_view("crm_safe.users", view_query="SELECT id, email AS plan FROM acme.crm.users")
    assert [write.hides for write in crm.plan().writes] == [True]
    crm.sync()
    assert crm.safe() == [{"id": 1, "plan": "pro"}]


def test_anothers_view_or_table_is_reported_and_left_alone(crm):
    crm.table()
    crm.table("orders", {"id": "INT64"})
    crm.sandbox.view("acme.crm_safe.users", "SELECT 7 AS mine")
    crm.sandbox.table("acme.crm_full.orders", {"mine": "INT64"})
    outcome = crm.apply()
    assert outcome.exit_code == 1
    assert [each["target"] for each in outcome.json["problems"]] == [
        "acme.crm_full.orders",
        "acme.crm_safe.users",
    ]
    assert (crm.safe(), crm.full(), crm.columns("orders")) == ([{"mine": 7}], [USER], ["id"])


def test_a_copy_of_our_view_is_not_ours(crm):
    crm.table()
    crm.sync()
    ours = crm.admin.get_table("acme.crm_safe.users")
    crm.sandbox.view("acme.crm_safe.copy", ours.view_query, labels=ours.labels)
    assert crm.sync().changes == []


def test_sources_that_share_view_datasets_keep_to_their_own_views(crm):
    crm.configure({"source": "acme.shop", "new_columns": "expose"}, new_columns="expose")
    crm.table()
    crm.sandbox.table("acme.shop.users", {"shop": "STRING"})
    crm.sandbox.table("acme.shop.orders", {"id": "INT64"})
    crm.apply()
    outcome = crm.apply()
    assert (outcome.exit_code, outcome.json["changes"]) == (1, [])
    assert "the view of another source" in outcome.json["problems"][0]["cause"]
    assert (crm.columns(), crm.columns("orders")) == (["id", "plan"], ["id"])


class TestMissingTables:
    @pytest.fixture
    def crm(self, crm):
        crm.configure()
        crm.table()
        crm.table("orders", {"id": "INT64"})
        crm.sync(adopt=True)
        crm.drop("users")
        crm.sync()
        return crm

    def test_views_go_after_a_day_and_a_later_namesake_is_reviewed_afresh(self, crm):
        crm.sandbox.advance(timedelta(hours=23))
        assert crm.sync().changes == []
        crm.sandbox.advance(timedelta(hours=2))
        crm.sync()
        assert crm.views() == crm.views("crm_full") == ["orders"]
        crm.table()
        assert held(crm.sync()) == ["users.id", "users.plan"]

    def test_a_table_that_comes_back_starts_the_day_again(self, crm):
        crm.table()
        assert crm.sync().changes == []
        crm.sandbox.advance(timedelta(days=3))
        crm.drop("users")
        assert crm.sync().changes == []

    def test_a_view_that_would_come_back_with_pii_goes_at_once(self, crm):
        crm.rules("users,plan")
        crm.sync()
        assert (crm.views(), crm.views("crm_full")) == (["orders"], ["orders", "users"])

    def test_an_empty_or_failed_listing_removes_nothing(self, crm):
        crm.sandbox.advance(timedelta(days=3))
        crm.sandbox.fault(method="GET", path="datasets/crm/tables", status=403)
        assert crm.apply().exit_code == 1
        crm.drop("orders")
        assert crm.sync().changes == []
        assert crm.views() == ["orders", "users"]


class TestFamilies:
    def shards(self, crm, *names, **resource):
        for name in names:
            crm.table(name, rows=[USER | {"plan": name}], **resource)

    def test_a_family_has_one_view_that_takes_in_no_neighbour(self, crm):
        self.shards(crm, "events_20260101", "events_20260102", "events_intraday_20260103")
        self.shards(crm, "events_20260101_backup", "events_20260231")
        crm.sandbox.view("acme.crm.events_latest", "SELECT 1 AS id")
        crm.table("events_summary", {"id": "STRING"})
        crm.rules("events_*,email")
        crm.sync()
        assert sorted(crm.safe("events"), key=str) == [
            {"id": 1, "plan": f"events_{day}", "table_suffix": day}
            for day in ("20260101", "20260102")
        ]
        assert crm.columns("events_intraday") == ["id", "plan", "table_suffix"]
        self.shards(crm, "events_20260103")
        assert len(crm.full("events")) == 3
        assert crm.sync().changes == []

    @pytest.mark.parametrize("name", ["events", "events_", "events_20250505", "Events_YYYYMMDD"])
    def test_a_rule_may_name_the_family_in_any_usual_way(self, crm, name):
        self.shards(crm, "events_20260101")
        crm.rules(f"{name},email")
        crm.sync(adopt=True)
        assert crm.columns("events") == ["id", "plan", "table_suffix"]

    def test_the_view_follows_the_shard_created_last_and_any_shards_tag(self, crm):
        crm.table("events_20260102", USERS | {"late": "STRING"}, age_days=2)
        crm.table("events_20260103", [field("plan", policyTags=TAG)], age_days=1)
        self.shards(crm, "events_20260101")
        crm.rules("events,email")
        crm.sync()
        assert crm.safe("events") == [{"id": 1, "table_suffix": "20260101"}]

    def test_a_table_with_the_familys_name_gets_that_view(self, crm):
        self.shards(crm, "users_20260101")
        crm.sync()
        crm.table()
        crm.sync()
        assert (crm.columns(), crm.columns("users_shards")) == (
            ["id", "plan"],
            ["id", "plan", "table_suffix"],
        )

    @pytest.mark.parametrize(
        ("obstacle", "cause"),
        [
            ({"schema": {"id": "STRING"}}, "id is INT64 in events_20260101 and STRING in"),
            ({"timePartitioning": {"type": "DAY"}}, "partitioned or clustered"),
            ({"schema": (), "view": {"query": "SELECT 1 id", "useLegacySql": False}}, "is a view"),
        ],
    )
    def test_a_family_that_no_wildcard_can_serve_is_reported(self, crm, obstacle, cause):
        self.shards(crm, "events_20260101", age_days=1)
        crm.table("events_20260102", **obstacle)
        crm.table()
        [problem] = crm.sync(problems=1).problems
        assert str(problem).startswith("acme.crm.events_*: no wildcard can serve it")
        assert cause in problem.cause
        assert crm.views() == ["users"]

    @pytest.mark.parametrize(
        ("retyped", "columns"),
        [
            (struct("plan", field("phone")), None),
            (field("plan", "JSON"), None),
            (field("email", "JSON"), ["id", "plan", "table_suffix"]),
        ],
    )
    def test_a_family_that_cannot_be_served_shows_no_retyped_column(self, crm, retyped, columns):
        crm.configure()
        crm.rules("events,email")
        self.shards(crm, "events_20260101", age_days=1)
        crm.sync(adopt=True)
        crm.table("events_20260102", [field("id", "INT64"), retyped])
        crm.sync(problems=1)
        assert crm.columns("events") == columns
