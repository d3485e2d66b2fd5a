"""Reading the report's CSV after a meeting."""

import pytest

from bq_steward.runtime.errors import InputError
from bq_steward.unused._lifecycle.decision_file import tables_to_retire


def chosen(tmp_path, text):
    file = tmp_path / "unused.csv"
    file.write_text(text, encoding="utf-8")
    return [name.table for name in tables_to_retire(file)]


@pytest.mark.parametrize(
    ("text", "tables"),
    [
        ("table,decision\np.d.a,\np.d.b_*,\n,\n", ["a", "b_*"]),
        ("table,decision\np.d.a, Retire\np.d.b,\np.d.c,keep\nTotal,\n", ["a"]),
        ("Review\n\nTable;Retire?\n`p.d.a`;TRUE\np:d.b;FALSE\n", ["a"]),
        ("table,decision,Keep?\np.d.a,,\np.d.b,,for the audit\n", ["a"]),
        ("table,verdict\np.d.a,unused\np.d.b,KEEP\n", ["a"]),
        ("table,decision,keep\np.d.a,retire,no\np.d.b,retire,x\np.d.a,retire,\n", ["a"]),
    ],
)
def test_only_rows_that_nobody_objects_to_are_retired(tmp_path, text, tables):
    assert chosen(tmp_path, text) == tables


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("table,decision\np.d.a,retire?\n", r'row 2: "retire\?" is no decision'),
        ("table,decision\np.d.a,keep\np.d.b,\n", "has no table to retire"),
        ("table,decision\np.d.a,retire\np.d.a,keep\n", "row 3: an earlier row decides otherwise"),
        ("table,decision\norders,retire\n", 'row 2: "orders" is not a table name'),
        ("table,verdict\np.d.a,unused?\n", "is no verdict"),
        ("p.d.a\np.d.b\n", "has no header"),
    ],
)
def test_an_ambiguous_file_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        chosen(tmp_path, text)
