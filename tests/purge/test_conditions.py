import pytest

from bq_steward.purge._plan.conditions import MAX_CHARACTERS, check_condition
from bq_steward.runtime.errors import InputError


@pytest.mark.parametrize(
    "where",
    [
        "user_id = 'a'",
        "is_bot",
        "TRUE",
        "EXISTS (SELECT 1 FROM UNNEST(event_params) p WHERE p.key = 'email')",
        "(SELECT value.string_value FROM UNNEST(event_params) WHERE key = 'k') = 'v'",
        "note = 'a; RAND() CURRENT_DATE @x' -- a comment; with LIMIT",
        "`limit` > 3 AND plan.limit < 5 AND rand = 1",
        "SAFE.PARSE_DATE('%Y', y) < DATE '2020-01-01' AND NET.HOST(url) = 'example.com'",
        r"REGEXP_CONTAINS(email, r'@example\.com$') AND tags[SAFE_OFFSET(0)] = '?'",
        "device.category IN ('a', 'b') AND 'x' IN UNNEST(user.tags)",
        "_PARTITIONTIME < TIMESTAMP '2024-01-01'",
    ],
)
def test_a_condition_on_the_row_is_kept_as_typed(where):
    assert check_condition(f" {where}\n") == where


@pytest.mark.parametrize(
    ("where", "advice"),
    [
        ("a = 1; DROP TABLE t", "leave out the semicolon"),
        ("a = 1) OR (TRUE", "not one boolean expression"),
        ("a = 1 b", "not one boolean expression"),
        ("a = 1, b = 2", "not one boolean expression"),
        ("a = 1 UNION ALL SELECT 1", "not one boolean expression"),
        ("a = 'x", "not closed"),
        ("a = 1 /* x", "not closed"),
        ("-- nothing", "empty"),
        ("", "empty"),
        ("'alice'", "not a boolean"),
        ("WHERE a = 1", "what would follow WHERE"),
        ("a IN (SELECT a FROM acme.crm.users)", "give them with --ids"),
        ("EXISTS (SELECT 1 FROM `acme.crm.INFORMATION_SCHEMA.TABLES`)", "only the row itself"),
        ("day < CURRENT_DATE()", "DATE '2026-01-31'"),
        ("day < current_date", "DATE '2026-01-31'"),
        ("t < TIMESTAMP_SUB(CURRENT_TIMESTAMP(), INTERVAL 1 DAY)", "DATE '2026-01-31'"),
        ("RAND() < 0.1", "FARM_FINGERPRINT"),
        ("SAFE.RAND() < 0.1", "FARM_FINGERPRINT"),
        ("`rand`/**/() < 0.1", "FARM_FINGERPRINT"),
        ("owner = SESSION_USER()", "the address itself"),
        ("(SELECT k FROM UNNEST(p) LIMIT 1) = 'x'", "Write EXISTS"),
        ("(SELECT ANY_VALUE(k) FROM UNNEST(p)) = 'x'", "Write EXISTS"),
        ("udfs.is_banned(user_id)", "calls a routine"),
        ("`acme.udfs.is_banned`(user_id)", "calls a routine"),
        ("acme.udfs.is_banned(user_id)", "calls a routine"),
        ("a = @id", "parameters"),
        ("a = @@time_zone", "parameters"),
        ("_TABLE_SUFFIX = '20240101'", "--from and --to"),
        ("(" * 21 + "a" + ")" * 21, "more than 20 deep"),
        pytest.param("NOT " * 5000 + "a", "--where is n", id="deep"),
        pytest.param("a" * (MAX_CHARACTERS + 1), "Give long lists with --ids", id="long"),
    ],
)
def test_anything_else_is_refused_with_what_to_write(where, advice):
    with pytest.raises(InputError) as refusal:
        check_condition(where)
    assert advice in str(refusal.value)
