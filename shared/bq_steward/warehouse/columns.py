"""A table's columns and their fields, as values."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

#: The names from a top-level column down to a field.
FieldPath = tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Column:
    """A column or a nested field."""

    name: str
    #: GoogleSQL's name, unparameterized, of the element if `repeated`: INT64, STRUCT, RANGE<DATE>.
    type: str
    repeated: bool = False
    fields: tuple["Column", ...] = ()
    description: str = ""
    #: Whether it has a policy tag, a data governance tag or a data policy.
    guarded: bool = False
    #: Whether that is a data policy. A policy tag may mask too, which its column does not tell.
    masked: bool = False
    #: Its mode is REQUIRED. That makes no difference to the values, and so none to equality.
    required: bool = field(default=False, compare=False)


@dataclass(frozen=True, slots=True)
class Schema:
    columns: tuple[Column, ...]
    #: The hidden ones, such as _PARTITIONTIME, which `SELECT *` leaves out.
    pseudo_columns: tuple[str, ...] = ()
    #: The column or pseudo-column by which the table is partitioned.
    partitioned_by: str | None = None

    def walk(self) -> Iterator[tuple[FieldPath, Column]]:
        """Every column and field in order, a struct before its fields."""
        return _walk(self.columns, ())

    def find(self, path: Sequence[str]) -> tuple[Column, ...] | None:
        """The columns along `path`, in any letter case; None if there is no such field."""
        found: list[Column] = []
        for name in path:
            among = found[-1].fields if found else self.columns
            column = next((each for each in among if each.name.lower() == name.lower()), None)
            if column is None:
                return None
            found.append(column)
        return tuple(found)


def _walk(columns: Sequence[Column], parent: FieldPath) -> Iterator[tuple[FieldPath, Column]]:
    for column in columns:
        path = (*parent, column.name)
        yield path, column
        yield from _walk(column.fields, path)
