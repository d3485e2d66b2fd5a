import pytest

from bq_steward.runtime.names import TableName
from bq_steward.warehouse.nodes import Resolver, entities_to_search, entity_of

name = TableName.parse


@pytest.mark.parametrize(
    ("table", "entity"),
    [
        ("p.d.t", "bigquery:p.d.t"),
        ("example.com:p.d.my table", "bigquery:`example.com:p`.d.`my table`"),
        ("p.d.events_*", "bigquery:sharded:p.d.events_"),
        ("p.d.events*", "bigquery:sharded:p.d.events"),
    ],
)
def test_a_node_and_its_lineage_name_give_each_other(table, entity):
    assert entity_of(name(table)) == entity
    assert Resolver([name(table)]).entity(entity) == [name(table)]


def test_a_family_is_known_by_each_name_under_which_it_is_searched():
    family = name("p.d.events_*")
    entities = entities_to_search(family, [name("p.d.events_20260101")])
    assert "bigquery:sharded:p.d.events" in entities
    resolver = Resolver([family, name("p.d.events")])
    assert [resolver.entity(entity) for entity in entities] == [[family]] * 5


@pytest.mark.parametrize("entity", ["gcs:bucket.a.b", "bigquery:p.d", "bigquery:model:p.d.m.v1"])
def test_what_is_no_table_stays_text(entity):
    assert Resolver([]).entity(entity) == [entity]
