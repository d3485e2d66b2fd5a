"""What the sections of the configuration share."""

import re
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, StringConstraints, model_validator

from bq_steward.runtime.errors import suggestion
from bq_steward.runtime.names import PROJECT_PATTERN

ProjectId = Annotated[str, StringConstraints(pattern=f"^{PROJECT_PATTERN}$")]


def people(written: tuple[str, ...], why_no_group: str) -> tuple[str, ...]:
    """Plain addresses in lower case, each once."""
    addresses = [re.sub("^(serviceAccount|user):", "", each.strip()) for each in written]
    for address in addresses:
        if not re.fullmatch(r"[^@\s:*,;<>]+@[^@\s*,;<>]+", address):
            raise ValueError(
                f'"{address[:200]}" is no account. Write one plain address for each person, '
                f"such as dpo@example.com. {why_no_group}"
            )
    return tuple(dict.fromkeys(address.lower() for address in addresses))


class Section(BaseModel):
    """A mapping of `steward.yaml`. A docstring under a field describes it in the JSON Schema."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        str_strip_whitespace=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        for key in data:
            if key not in cls.model_fields:
                advice = suggestion(str(key), cls.model_fields)
                known = f" The keys here are {', '.join(cls.model_fields)}."
                raise ValueError(f'unknown key "{key}".{advice or known}')
        # A key whose entries are all commented out reads as null: it takes its default.
        return {key: value for key, value in data.items() if value is not None}
