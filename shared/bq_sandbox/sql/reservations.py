"""An admin project's reservation views: from imported rows, since nothing here has slots."""

from typing import NamedTuple

from bq_sandbox.catalog import Json, Ref
from bq_sandbox.errors import invalid
from bq_sandbox.schemas import Field, fields_of, repeated
from bq_sandbox.sql.sources import Source
from bq_sandbox.values import row_reader
from bq_sandbox.world import Call


class View(NamedTuple):
    permission: str
    #: With `project_id`, what tells rows apart. A later import replaces a row.
    key: tuple[str, ...]
    fields: list[Field]


_PROJECT = fields_of(project_id="STRING", project_number="INTEGER")
_SETTING = _PROJECT + fields_of(
    reservation_name="STRING",
    edition="STRING",
    ignore_idle_slots="BOOLEAN",
    slot_capacity="INTEGER",
    autoscale=fields_of(current_slots="INTEGER", max_slots="INTEGER"),
    max_slots="INTEGER",
    scaling_mode="STRING",
    reservation_group_path="STRING[]",
)
_ASSIGNED = fields_of(slots_assigned="INTEGER", slots_max_assigned="INTEGER")
_SECOND = _ASSIGNED + fields_of(
    start_time="TIMESTAMP",
    autoscale_current_slots="INTEGER",
    autoscale_max_slots="INTEGER",
    borrowed_slots="INTEGER",
    lent_slots="INTEGER",
)
VIEWS = {
    "RESERVATIONS": View(
        "reservations.list",
        ("reservation_name",),
        _SETTING + fields_of(ddl="STRING", target_job_concurrency="INTEGER"),
    ),
    "RESERVATIONS_TIMELINE": View(
        "reservations.list",
        ("reservation_name", "period_start"),
        [
            *_SETTING,
            *_ASSIGNED,
            *fields_of(
                period_start="TIMESTAMP",
                reservation_id="STRING",
                period_autoscale_slot_seconds="INTEGER",
                is_creation_region="BOOLEAN",
            ),
            repeated("per_second_details", _SECOND),
        ],
    ),
    "CAPACITY_COMMITMENTS": View(
        "capacityCommitments.list",
        ("capacity_commitment_id",),
        _PROJECT
        + fields_of(
            ddl="STRING",
            capacity_commitment_id="STRING",
            commitment_plan="STRING",
            state="STRING",
            slot_count="INTEGER",
            edition="STRING",
            is_flat_rate="BOOLEAN",
            renewal_plan="STRING",
        ),
    ),
    "ASSIGNMENTS": View(
        "reservationAssignments.list",
        ("assignment_id",),
        _PROJECT
        + fields_of(
            ddl="STRING",
            assignment_id="STRING",
            reservation_name="STRING",
            job_type="STRING",
            assignee_id="STRING",
            assignee_number="INTEGER",
            assignee_type="STRING",
        ),
    ),
}


class Imported(dict[tuple[str, str], dict[tuple[object, ...], Json]]):
    """The rows of each view and project. An export names no location, so they show in all."""


def add(call: Call) -> Json:
    name = str(call.body.get("view", "RESERVATIONS")).upper().removesuffix("_BY_PROJECT")
    if name not in VIEWS:
        raise invalid(f"{name} is none of {', '.join(VIEWS)}.")
    view, rows = VIEWS[name], []
    read, needed = row_reader(view.fields, ignore_unknown=True), ("project_id", *view.key)
    for number, row in enumerate(call.body["rows"], 1):
        try:
            rows.append(read(row if isinstance(row, dict) else {}))
        except ValueError as error:
            raise invalid(f"Row {number}: {error}") from error
        if not all(rows[-1][column] for column in needed):
            raise invalid(f"Row {number} is no row of {name}: it needs {' and '.join(needed)}.")
    imported = call.world.service(Imported)
    for row in rows:
        imported.setdefault((name, row["project_id"]), {})[tuple(row[k] for k in view.key)] = row
    return {"imported": len(rows)}


def source(call: Call, name: str, project: Ref, scratch: list[str]) -> Source:
    view, world = VIEWS[name], call.world
    call.need(f"bigquery.{view.permission}", project)
    scratch.append(world.storage.create(view.fields))
    rows = world.service(Imported).get((name, project.project), {})
    world.storage.insert(scratch[-1], view.fields, rows.values())
    return Source(f"FROM {scratch[-1]}", view.fields)
