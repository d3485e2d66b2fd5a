"""The files with which `init` starts a user off."""

import json
from contextlib import suppress
from pathlib import Path

import yaml
from jinja2 import Environment, PackageLoader, StrictUndefined

from bq_steward.cli.survey import Survey
from bq_steward.runtime.config.schema import SCHEMA_FILE, json_schema
from bq_steward.runtime.tabular import to_csv
from bq_steward.runtime.text_files import writing_to


def write_starter(found: Survey, path: Path, suffix: str = "") -> list[Path]:
    """Write the configuration, and beside it the files that it names, unless they exist."""
    templates = Environment(
        loader=PackageLoader("bq_steward.cli"),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters["yaml"] = _scalar
    template = templates.get_template("steward.yaml.jinja")
    rules_file = f"pii{suffix}.csv"
    texts = {
        path: template.render(
            found=found, suffix=suffix, rules_file=rules_file, schema_file=SCHEMA_FILE
        ),
        path.with_name(SCHEMA_FILE): json.dumps(json_schema(), indent=2) + "\n",
    }
    if found.pii_columns:
        rules = [(table.table, column, "yes") for table, column in found.pii_columns]
        texts[path.with_name(rules_file)] = to_csv(("table", "column", "pii"), rules)
    return [file for file, text in texts.items() if _create(file, text)]


def _scalar(value: object) -> str:
    """Quoted where YAML would read it as anything but this text, also inside brackets."""
    return yaml.safe_dump([str(value)], default_flow_style=True, width=10_000).strip()[1:-1]


def _create(path: Path, text: str) -> bool:
    with writing_to(path), suppress(FileExistsError):
        with path.open("x", encoding="utf-8", newline="") as file:
            file.write(text)
        return True
    return False
