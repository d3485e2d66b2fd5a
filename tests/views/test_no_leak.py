"""Random schemas, rules and changes, with a marker in every field that must not be seen.

The model of what is approved is written from the documented behaviour, and shares no code with
the product.
"""

import hmac
import itertools
import json
import os
import random
from contextlib import suppress
from datetime import date

import pytest
from google.api_core.exceptions import BadRequest

from tests.harness.samples import sample
from tests.views.crm import TAG, field, struct

SEEDS = int(os.environ.get("BQ_STEWARD_VIEW_SEEDS", 6))
MARKERS = {"STRING": "MARKER", "INTEGER": 6_660_666}
FORMS = {
    "STRING": ("hash", "domain", "present"),
    "INTEGER": ("hash", "present"),
    "DATE": ("hash", "year", "month", "present"),
}
WORDS = ("id", "Email", "select", "src", "名前", "a b", "value", "order")


def walk(fields, parent=()):
    for each in fields:
        path = (*parent, each["name"])
        yield path, each
        yield from walk(each.get("fields", ()), path)


def leaves(fields):
    return {path: each for path, each in walk(fields) if each["type"] != "RECORD"}


def make_row(dice, fields, visible, parent=()):
    row = {}
    for each in fields:
        path = (*parent, each["name"])

        def value(each=each, path=path):
            if each["type"] == "RECORD":
                return make_row(dice, each["fields"], visible, path)
            if path not in visible:
                return MARKERS.get(each["type"])
            number = dice.randrange(1000)
            return {"STRING": f"v{number}", "INTEGER": number, "BOOLEAN": True}.get(each["type"])

        if each.get("mode") == "REPEATED":
            values = (value() for _ in range(dice.randrange(4)))
            row[each["name"]] = [one for one in values if one is not None]
        elif dice.random() < 0.85:
            row[each["name"]] = value()
        else:
            row[each["name"]] = None
    return row


def project(value, visible, parent=()):
    if isinstance(value, list):
        return [project(each, visible, parent) for each in value]
    if not isinstance(value, dict):
        return value
    depth = len(parent)
    names = {path[depth] for path in visible if path[:depth] == parent}
    return {name: project(value[name], visible, (*parent, name)) for name in names}


def assert_shows_exactly(crm, rows, visible):
    if not visible:
        assert crm.columns() is None
        return
    seen = crm.safe()
    assert_no_marker(seen)
    canonical = json.JSONEncoder(sort_keys=True).encode
    assert sorted(map(canonical, seen)) == sorted(map(canonical, project(rows, visible)))


def assert_no_marker(rows):
    assert not any(str(marker) in repr(rows).upper() for marker in MARKERS.values())


class History:
    """A table whose schema and rules change, and what each of its leaves is cleared as."""

    def __init__(self, seed):
        self.dice = random.Random(seed)
        self.numbers = itertools.count()
        self.mode = self.dice.choice(["hold", "hold", "expose"])
        self.schema = [self.new_field(0) for _ in range(4)]
        self.pii = []
        self.cleared = set()
        self.approved = {}

    def new_field(self, depth):
        name = f"{self.dice.choice(WORDS)}{next(self.numbers) or ''}"
        mode = self.dice.choice(["NULLABLE", "NULLABLE", "REPEATED"])
        if depth < 3 and self.dice.random() < 0.45:
            fields = (self.new_field(depth + 1) for _ in range(self.dice.randint(1, 3)))
            return struct(name, *fields, mode=mode)
        return field(name, self.dice.choice(list(MARKERS)), mode=mode)

    def change_schema(self):
        for _ in range(3):
            path, chosen = self.dice.choice(list(walk(self.schema)))
            siblings = dict(walk(self.schema))[path[:-1]]["fields"] if path[1:] else self.schema
            change = self.dice.choice(["add"] * 5 + ["drop", "retype", "tag"])
            if change == "add":
                siblings.insert(self.dice.randint(0, len(siblings)), self.new_field(len(path)))
            elif change == "drop" and len(siblings) > 1:
                siblings.remove(chosen)
            elif chosen["type"] != "RECORD":
                other = next(kind for kind in MARKERS if kind != chosen["type"])
                chosen.update({"type": other} if change == "retype" else {"policyTags": TAG})

    def change_rules(self):
        if self.pii and self.dice.random() < 0.5:
            self.pii.pop(self.dice.randrange(len(self.pii)))
        if not self.pii or self.dice.random() < 0.6:
            self.pii.append(self.dice.choice(list(walk(self.schema)))[0])
        paths = list(leaves(self.schema))
        self.cleared = set(self.dice.sample(paths, min(2, len(paths)))) - self.cleared

    def rule_rows(self):
        def row(path, pii):
            column = self.dice.choice([str, str.upper])(".".join(path))
            return f"{self.dice.choice(['users', 'USERS', '*'])},{column},{pii}"

        rows = [row(path, "yes") for path in self.pii] + [
            row(p, "no") for p in sorted(self.cleared)
        ]
        return self.dice.sample(rows, len(rows))

    def visible_after_sync(self, adopt):
        visible = set()
        for path, leaf in leaves(self.schema).items():
            if "policyTags" in leaf or any(path[: len(rule)] == rule for rule in self.pii):
                self.approved.pop(path, None)
                continue
            if adopt or path in self.cleared:
                self.approved[path] = leaf["type"]
            if self.mode == "expose" or self.approved.get(path) == leaf["type"]:
                visible.add(path)
        return visible


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.unjudged) for seed in range(1, SEEDS))]
)
def test_no_marker_reaches_a_restricted_view_and_all_else_arrives(crm, seed):
    history = History(seed)
    crm.configure(new_columns=history.mode)
    visible = set()
    for night in range(4):
        if night:
            # What was visible may show until the next run, even if retyped or newly tagged.
            history.change_schema()
            rows = [make_row(history.dice, history.schema, visible) for _ in range(3)]
            crm.table(schema=history.schema, rows=rows)
            if visible <= leaves(history.schema).keys():
                assert_shows_exactly(crm, rows, visible)
            else:
                with pytest.raises(BadRequest):  # it lists a column that was dropped
                    crm.safe()
        history.change_rules()
        crm.rules(*history.rule_rows())
        visible = history.visible_after_sync(adopt=night == 0)
        rows = [make_row(history.dice, history.schema, visible) for _ in range(3)]
        crm.table(schema=history.schema, rows=rows)
        crm.sync(adopt=night == 0)
        assert_shows_exactly(crm, rows, visible)


def personal_row(dice, fields):
    """A marker in every value: an address, or text that only holds one. A date's is its day."""

    def value(each):
        if each["type"] == "RECORD":
            return personal_row(dice, each["fields"])
        number = dice.randrange(1, 13)
        texts = [f" MARKER{number}@例{number}.Example.com", "a@example.com, MARKER", "a@MARKER", ""]
        values = {"INTEGER": MARKERS["INTEGER"], "DATE": f"{1980 + number}-{number:02}-27"}
        return values.get(each["type"], dice.choice(texts))

    return {
        each["name"]: [value(each) for _ in range(dice.randrange(4))]
        if each.get("mode") == "REPEATED"
        else dice.choice([None, *[value(each)] * 5])
        for each in fields
    }


def in_form(value, forms, key, path=()):
    """What the manual says that a reader sees of `value`, where only `forms` are shown."""
    if isinstance(value, list):
        return [one for each in value if (one := in_form(each, forms, key, path)) is not None]
    if isinstance(value, dict):
        names = {leaf[len(path)] for leaf in forms if leaf[: len(path)] == path}
        return {name: in_form(value[name], forms, key, (*path, name)) for name in names}
    if forms.get(path) == "present":
        return value not in (None, "")
    if value is None:
        return None
    if forms[path] == "hash":
        return hmac.new(key, str(value).encode(), "sha256").hexdigest()
    if forms[path] == "domain":
        return value.partition("@")[2].lower() if value.startswith(" ") else None
    day = date.fromisoformat(value)
    return date(day.year, day.month if forms[path] == "month" else 1, 1)


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.unjudged) for seed in range(1, SEEDS // 2))]
)
def test_each_form_arrives_and_no_marker_with_it(crm, seed):
    history = History(seed)
    dice, schema = history.dice, history.schema
    for leaf in leaves(schema).values():
        leaf["type"] = dice.choice(list(FORMS))
    # Each form of each type also stands alone, in an array, and in an array of structs.
    fixed = {f"{kind}_{form}": (kind, form) for kind in FORMS for form in FORMS[kind]}
    schema += [field(name, kind) for name, (kind, _) in fixed.items()]
    arrays = [field(name, kind, mode="REPEATED") for name, (kind, _) in fixed.items()]
    schema.append(struct("_key", *arrays, mode="REPEATED"))
    crm.configure(new_columns=history.mode)
    canonical = json.JSONEncoder(sort_keys=True, default=str).encode
    for night in range(3):
        rules, forms = ["users,absent,yes,"], {}
        for path, leaf in leaves(schema).items():
            said = dice.choices([*FORMS[leaf["type"]], ""], k=dice.choice([1, 1, 2]))
            if not night and path[-1] in fixed:
                said = [fixed[path[-1]][1]]
            rules += [f"{dice.choice(['users', '*'])},{'.'.join(path)},yes,{one}" for one in said]
            rules += [f"users,{'.'.join(path)},no,"] * dice.randrange(2)
            if len(set(said)) == 1 and said[0] and "policyTags" not in leaf:
                forms[path] = said[0]
        crm.rules(*dice.sample(rules, len(rules)), header="table,column,pii,show_as")
        rows = [personal_row(dice, schema) for _ in range(4)]
        crm.table(schema=schema, rows=rows)
        crm.sync()

        seen = crm.safe()
        assert_no_marker(seen)
        expected = in_form(rows, forms, crm.key())
        assert sorted(map(canonical, seen)) == sorted(map(canonical, expected))

        # Until the next run, a retyped column breaks the view or stays in its form.
        retyped = leaves(schema)[dice.choice(sorted(forms))]
        retyped["type"] = dice.choice([kind for kind in FORMS if kind != retyped["type"]])
        crm.table(schema=schema, rows=[personal_row(dice, schema) for _ in range(4)])
        with suppress(BadRequest):
            assert_no_marker(crm.safe())
        dice.choice(list(leaves(schema).values()))["policyTags"] = TAG


@pytest.mark.parametrize(
    "name",
    [pytest.param("ga4_events", marks=pytest.mark.unjudged), "stripe_customers", "user_profiles"],
)
def test_production_schemas_leak_nothing_either(crm, name):
    dice, schema = random.Random(name), sample(f"schemas/{name}.json")
    for _, each in walk(schema):
        each["mode"] = each["mode"].replace("REQUIRED", "NULLABLE")
    texts = [path for path, leaf in leaves(schema).items() if leaf["type"] == "STRING"]
    pii = dice.sample(texts, len(texts) // 3)
    visible = leaves(schema).keys() - pii
    crm.rules(*(f"users,{'.'.join(path)}" for path in pii))
    crm.table(schema=schema)
    crm.sync(adopt=True)
    for fields in [schema, *(each["fields"] for _, each in walk(schema) if "fields" in each)]:
        fields.insert(0, field("added_overnight"))
    rows = [make_row(dice, schema, visible) for _ in range(5)]
    crm.table(schema=schema, rows=rows)

    assert_shows_exactly(crm, rows, visible)
    crm.sync()
    assert_shows_exactly(crm, rows, visible)
    assert "MARKER" in repr(crm.full())
