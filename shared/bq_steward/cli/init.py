"""`bq-steward init` and `bq-steward schema`."""

import os
from pathlib import Path
from typing import Annotated

import typer
from pydantic import ValidationError

from bq_steward.cli.invocation import Invocation, command
from bq_steward.runtime.config.loading import FILE_NAME
from bq_steward.runtime.config.model import Config
from bq_steward.runtime.config.schema import json_schema
from bq_steward.runtime.errors import InputError
from bq_steward.runtime.wording import counted, some

app = typer.Typer()


@command(app, "init", "init --project acme", "init --project acme --location EU --config eu.yaml")
def init(
    invocation: Invocation,
    project: Annotated[str, typer.Option(metavar="P", help="The project that holds the tables.")],
    location: Annotated[
        str | None, typer.Option(metavar="L", help="Default: where most of its datasets are.")
    ] = None,
) -> None:
    """Look at a project, and write a steward.yaml for it. It overwrites nothing."""
    from bq_steward.cli._apart import own_suffix
    from bq_steward.cli.starter import write_starter
    from bq_steward.cli.survey import choose_location, survey

    terminal, path = invocation.terminal, invocation.config_path or Path(FILE_NAME)
    if path.exists():
        raise InputError(f"{path} exists, and is left as it is. Name a new file with --config.")
    try:
        config = Config(project=project)
    except ValidationError:
        raise InputError(f'--project: "{project[:100]}" is no project id.') from None
    location, datasets = choose_location(invocation.connect(config), location)
    cloud = invocation.connect(Config(project=project, location=location))
    found = survey(cloud, datasets)
    written = write_starter(found, path, own_suffix(cloud, path.parent))
    notes = list(found.notes)
    if not invocation.config_path and os.environ.get("BQ_STEWARD_CONFIG"):
        notes.append(f"BQ_STEWARD_CONFIG is set, and wins over {path}: unset it.")

    def show() -> None:
        terminal.say(
            f"{project} has {counted(found.table_count, 'table')} in "
            f"{counted(found.dataset_count, 'dataset')} in {location}.",
            "bold",
        )
        pii = f"{counted(len(found.pii_columns), 'column')} in {found.pii_dataset}"
        terminal.say(f"  Audit log       {found.audit_log or 'none found'}")
        terminal.say(f"  Shard families  {some([f for f, _ in found.families], 2) or 'none found'}")
        terminal.say(f"  Mart builders   {some(found.builders, 1) or 'none found'}")
        terminal.say(f"  Likely PII      {pii if found.pii_columns else 'none found'}")
        for note in notes:
            terminal.note(note, "yellow")
        terminal.say(f"Wrote {some(written)}.")
        terminal.say("Next: bq-steward doctor, then bq-steward report --html report.html")

    invocation.finish({"written": written, "found": found, "notes": notes}, show)


@command(app, "schema", "schema > steward.schema.json")
def schema(invocation: Invocation) -> None:
    """Print the JSON Schema of steward.yaml, which gives editors completion."""
    invocation.terminal.document(json_schema())
