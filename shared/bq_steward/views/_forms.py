"""The safe forms in which a restricted view may show a PII column. Pure.

No form can fail on a value, since an error would quote it to the reader. On a column that was
retyped since the last sync, each either stays safe or makes the view invalid.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from bq_steward.views.leaves import key_of
from bq_steward.warehouse.columns import Column, FieldPath

HASH = "hash"
#: The form of each leaf that has one, by key.
Forms = Mapping[str, str]

_CALENDAR = ("DATE", "DATETIME", "TIMESTAMP")
# The whole value must be one address: in free text, what follows an @ can be anything.
_ADDRESS = r"^[^@\s]+@((?:[\pL\pN-]+\.)+[a-z][a-z0-9-]+)$"
_MAX_DESCRIPTION = 1024


@dataclass(frozen=True)
class _Form:
    about: str
    #: The types that it takes; empty for all.
    takes: tuple[str, ...]
    #: The type that it gives; empty for the column's own.
    gives: str = ""


FORMS = {
    HASH: _Form(
        "a keyed hash",
        ("STRING", "BYTES", "INT64", "NUMERIC", "BIGNUMERIC", *_CALENDAR, "TIME"),
        "STRING",
    ),
    "domain": _Form("the domain of the address", ("STRING",)),
    "year": _Form("the start of its year", _CALENDAR),
    "month": _Form("the start of its month", _CALENDAR),
    "present": _Form("whether it has a value", (), "BOOL"),
}


def misfit(form: str, type_: str) -> str:
    """Why a leaf of this type, which may be an array's, cannot take `form`. Empty if it can."""
    takes = FORMS[form].takes
    element = type_.removeprefix("ARRAY<").removesuffix(">")
    if not takes or element in takes:
        return ""
    fitting = [name for name, each in FORMS.items() if not each.takes or element in each.takes]
    return (
        f"is {type_}, and show_as {form} takes {', '.join(takes)}. "
        f"Write {' or '.join(fitting)}, or leave it empty to hide the column."
    )


def formed(columns: Sequence[Column], forms: Forms, parent: FieldPath = ()) -> tuple[Column, ...]:
    """`columns` with the types and descriptions that they have in the view."""
    shaped = []
    for column in columns:
        path = (*parent, column.name)
        if column.fields:
            shaped.append(replace(column, fields=formed(column.fields, forms, path)))
        elif form := FORMS.get(forms.get(key_of(path), "")):
            about = f"Shown as {form.about}. {column.description}"[:_MAX_DESCRIPTION].strip()
            shaped.append(replace(column, type=form.gives or column.type, description=about))
        else:
            shaped.append(column)
    return tuple(shaped)


def expression(form: str, type_: str, value: str, key: str) -> str:
    """The SQL of one `value` in `form`. `key` is the alias of the key's row."""
    if form == HASH:  # HMAC-SHA256. As text, the number 7 and the string '7' hash alike.
        text = value if type_ == "BYTES" else f"CAST({value} AS STRING)"
        inner = f"SHA256({key}.inner_pad || CAST({text} AS BYTES))"
        return f"TO_HEX(SHA256({key}.outer_pad || {inner}))"
    if form == "domain":  # the round trip drops a collation, which a regular expression refuses
        text = f"SAFE_CONVERT_BYTES_TO_STRING(CAST({value} AS BYTES))"
        return f"REGEXP_EXTRACT(LOWER(TRIM({text})), r'{_ADDRESS}')"
    if form != "present":
        return f"{type_}_TRUNC({value}, {form.upper()})"
    if type_ == "STRING":
        return f"IFNULL({value} != '', FALSE)"
    if type_ == "JSON":
        return f"IFNULL(TO_JSON_STRING({value}) != 'null', FALSE)"
    return f"({value} IS NOT NULL)"
