"""The JSON Schema of `steward.yaml`, for editors and for Terraform."""

from importlib.resources import files
from typing import Any

from bq_steward.runtime.config.model import Config

SCHEMA_FILE = "steward.schema.json"


def json_schema() -> dict[str, Any]:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    schema = Config.model_json_schema()
    zones = files("tzdata").joinpath("zones").read_text(encoding="utf-8")
    schema["properties"]["time_zone"]["enum"] = sorted(zones.split())
    return dialect | schema | {"title": "steward.yaml"}
