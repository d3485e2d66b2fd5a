"""Writes docs/reference from the code: `make docs`."""

import json
import re

import typer

from bq_steward.cli.app import app
from bq_steward.runtime.config.schema import SCHEMA_FILE, json_schema
from tests.docs import grants
from tests.formats.test_stored_state import KINDS, TABLES
from tests.harness.steward import ROOT

_COMMON_OPTIONS = {"config", "impersonate", "as_json"}
_EVERY_JOB = {"runs", "posts", "questions", "rulings", "faults"}
_BOUNDS = {
    "minimum": "at least",
    "exclusiveMinimum": "above",
    "maximum": "at most",
    "multipleOf": "in steps of",
}
_PLACEHOLDERS = {"targets": "MODEL", "identifiers": "KIND"}


def line(text):
    return " ".join(text.split())


def code(names):
    return ", ".join(f"`{name}`" for name in names)


def table(headers, rows):
    cells = [[line(cell).replace("|", "\\|") for cell in row] for row in (headers, *rows)]
    lines = [f"| {' | '.join(row)} |" for row in cells]
    return "\n".join([lines[0], "|---" * len(headers) + "|", *lines[1:]])


def commands():
    root = typer.main.get_command(app)
    yield "# Commands"
    yield (
        "Every command takes the options below, before or after its name. "
        "[Configuration](../configuration.md#exit-status-and-json) has the exit statuses."
    )
    yield _options([each for each in root.params if each.name in _COMMON_OPTIONS], root)
    for path, command in _leaves(root):
        yield f"## {' '.join(path)}"
        yield line(command.help)
        if own := [each for each in command.params if each.name not in _COMMON_OPTIONS]:
            yield _options(own, command)
        examples = re.findall("bq-steward .*", command.epilog)
        yield "\n".join(["```sh", *examples, "```"])


def _leaves(command, path=()):
    if not hasattr(command, "commands"):
        yield path, command
    for name, each in getattr(command, "commands", {}).items():
        yield from _leaves(each, (*path, name))


def _options(parameters, command):
    records = (each.get_help_record(typer.Context(command)) for each in parameters)
    rows = [
        (f"`{usage.removesuffix(' <str>')}`", re.sub(r"\[([^]]*)\]$", r"(`\1`)", meaning))
        for usage, meaning in records
    ]
    return table(("Takes", "Meaning"), rows)


def configuration():
    schema = json_schema()
    yield "# Configuration keys"
    yield "[Configuration](../configuration.md) has an example, and the rules between keys."
    yield from _sections(schema, schema["$defs"], "")
    yield "## Terraform variables"
    yield "Members are `group:`, `user:` or `serviceAccount:` and an address."
    yield table(("Variable", "Default", "Meaning"), _variables())
    yield "## Terraform outputs"
    outputs = re.findall(r'output "(\w+)" {\s+description *= "(.*)"', _terraform("outputs"))
    yield table(("Output", "Holds"), [(f"`{name}`", text) for name, text in outputs])


def _sections(section, known, prefix):
    rows, below = [], {}
    for key, field in section["properties"].items():
        value = field.get("anyOf", [field])[0]
        inner = value.get("items") or value.get("additionalProperties") or value
        if "properties" in (target := known.get(inner.get("$ref", "").rpartition("/")[2], {})):
            step = "[]" if "items" in value else "" if inner is value else f".{_PLACEHOLDERS[key]}"
            below[f"{prefix}{key}{step}."] = target
        limits = [f"{words} {value[name]:,}" for name, words in _BOUNDS.items() if name in value]
        limits += [code(value["enum"])] if len(value.get("enum", ())) in range(1, 10) else []
        default = field.get("default")
        shown = "" if default is None or isinstance(default, list | dict) else json.dumps(default)
        shown = "required" if key in section.get("required", ()) else shown and f"`{shown}`"
        rows.append((f"`{key}`", shown.replace('"', ""), ", ".join(limits), field["description"]))
    yield f"## `{prefix[:-1]}`" if prefix else "## Top level"
    yield table(("Key", "Default", "Values", "Meaning"), rows)
    for name, each in below.items():
        yield from _sections(each, known, name)


def _terraform(name):
    return (ROOT / "terraform" / f"{name}.tf").read_text(encoding="utf-8")


def _variables():
    for name, body in re.findall(
        r'^variable "(\w+)" {(.*?)^}', _terraform("variables"), re.M | re.S
    ):
        meaning = json.loads(re.search(r'description *= (".*")', body)[1])
        given = re.search(r"^  default *= (.*)", body, re.M)
        default = "required" if not given else "" if given[1] in ("null", "[]", "{}") else given[1]
        if fields := re.findall(
            r"^    (\w+) *= (?:optional\([\w()]+, (.*)\)|\w.*)$", body.split("validation")[0], re.M
        ):
            shown = (f"{key} = {value}" if value else key for key, value in fields)
            meaning += f" Fields: {code(shown)}."
        yield f"`{name}`", default if default in ("", "required") else f"`{default}`", meaning


def state():
    yield "# State tables and messages"
    yield (
        "The fields are those of a row's `body`, and the columns of its view `<table>_current`. "
        "[Architecture](../architecture.md#state) has the schema that all these tables share, and "
        "the rules for changing a format."
    )
    datasets = {"Every job's dataset": {}}
    for _, each in sorted(TABLES.items()):
        own = f"`<state_prefix>_{each.job}`"
        datasets.setdefault("Every job's dataset" if each.name in _EVERY_JOB else own, {})[
            each.name
        ] = each
    for dataset, tables in datasets.items():
        yield f"## {dataset}"
        rows = [
            (f"`{name}`", str(t.format_version), _summary(t.event), code(t.event.model_fields))
            for name, t in tables.items()
        ]
        yield table(("Table", "Version", "A row", "Fields"), rows)
    yield (
        "These have a layout of their own: the [rollup](../unused-tables.md#the-rollup), "
        "the [key of the hashes](../show-as.md#the-key), the "
        "[erasure register](../erasure.md#what-is-stored-and-who-can-read-it) and the "
        "[schedules](../status.md#health)."
    )
    yield "## Messages"
    yield "`{}` starts a scheduled run. Any other has a `kind`, a `version` and its fields."
    kinds = sorted(KINDS.values(), key=lambda each: (each.function, each.kind))
    rows = [
        (k.function, f"`{k.kind}`", str(k.version), _summary(k), code(k.model_fields))
        for k in kinds
    ]
    yield table(("Function", "Kind", "Version", "Asks", "Fields"), rows)


def _summary(model):
    assert model.__doc__, f"Give {model.__name__} a docstring: the reference shows it."
    return model.__doc__.partition("\n\n")[0]


def permissions():
    source = _terraform("permissions")
    yield "# Permissions"
    yield (
        "What [Terraform](../deploy.md#who-can-do-what) grants in BigQuery and Data Lineage, for "
        "the jobs that are on. Without Terraform, whoever runs a command needs the grants of its "
        "job's account. Retiring tables, which no function may do, "
        "[needs more](../unused-tables.md#permissions)."
    )
    for account, rows in grants.by_account(source).items():
        yield f"## {account}"
        yield table(("Role", "On"), [(f"`{role}`", places) for role, places in rows])
    yield "## The module's own roles"
    yield "Each permission begins with `bigquery.`."
    rows = [(f"`{role}`", code(allowed)) for role, allowed in grants.own_roles(source).items()]
    yield table(("Role", "Permissions"), rows)


def generated():
    """The text that each generated file should have."""
    files = {ROOT / SCHEMA_FILE: json.dumps(json_schema(), indent=2) + "\n"}
    for page in (commands, configuration, state, permissions):
        title, *parts = page()
        text = "\n\n".join([title, "<!-- Written from the code by `make docs`. -->", *parts])
        files[ROOT / "docs" / "reference" / f"{page.__name__}.md"] = text + "\n"
    return files


if __name__ == "__main__":
    for path, content in generated().items():
        path.write_text(content, encoding="utf-8")
