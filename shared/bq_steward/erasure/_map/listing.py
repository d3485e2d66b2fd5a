"""Every table of some projects, with the columns that could matter: one query for all of them."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence

from google.api_core.exceptions import BadRequest, Forbidden, NotFound

from bq_steward.erasure._map.judging import Listing, Shape
from bq_steward.erasure._model.places import whole_project
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.errors import cause_of, is_passing
from bq_steward.runtime.names import TableName
from bq_steward.runtime.parallel import each
from bq_steward.runtime.queries import query
from bq_steward.runtime.templates import region, render
from bq_steward.warehouse._schemas import bare_schema, layout_sql
from bq_steward.warehouse.catalog import list_datasets
from bq_steward.warehouse.columns import Schema

_PROJECTS_PER_QUERY = 25


def list_shapes(cloud: Cloud, projects: Sequence[str], globs: Iterable[str]) -> Listing:
    """A table's schema holds at least the top-level columns under which a glob could match."""
    wanted = "|".join(sorted({_loosely(glob) for glob in globs}))
    shapes: list[Shape] = []
    unseen: dict[TableName, str] = {}

    def read(some: Sequence[str]) -> None:
        try:
            shapes.extend(_shapes(cloud, some, wanted))
        except (BadRequest, Forbidden, NotFound) as error:
            if is_passing(error):
                raise
            for project in some if len(some) > 1 else ():
                read([project])
            if len(some) == 1:
                unseen[whole_project(some[0])] = (
                    f"The tables of {some[0]} cannot be listed, which takes "
                    f"roles/bigquery.metadataViewer on the project: {cause_of(error)}"
                )

    for start in range(0, len(projects), _PROJECTS_PER_QUERY):
        read(projects[start : start + _PROJECTS_PER_QUERY])
    seen = [project for project in projects if whole_project(project) not in unseen]
    for datasets in each(cloud, "Listing datasets", lambda p: list_datasets(cloud, p), seen):
        unseen |= {
            dataset.name.table("*"): (
                f"The dataset is in {dataset.location}, and this configuration is for "
                f"{cloud.config.location}. Give it one of its own, and exempt it here."
            )
            for dataset in datasets
            if not cloud.config.covers(dataset.location)
        }
    return Listing(shapes, unseen)


def _shapes(cloud: Cloud, projects: Sequence[str], wanted: str) -> Iterator[Shape]:
    regions = [region(project, cloud.config.location) for project in projects]
    sql = render(__package__, "layouts", regions=regions, layout=layout_sql())
    for row in query(cloud, sql, {"wanted": wanted}, step="erasure-map", page_size=5000):
        index, kind, layout, names = row.values()
        schema: Schema | None
        try:
            schema = bare_schema(json.loads(layout or "[]"))
        except (ValueError, LookupError):
            schema = None
        yield Shape(kind, schema, [TableName(projects[index], *n.split(".", 1)) for n in names])


def _loosely(glob: str) -> str:
    """An RE2 pattern that the name of each field which the glob matches contains."""
    pieces = re.split(r"[*?]|\[.*\]", glob.rpartition(".")[2].lower())
    # The longest literal piece is enough: Python applies the glob itself.
    literal = max(pieces, key=len)
    return "".join(c if c.isalnum() or c == "_" else f"\\x{{{ord(c):x}}}" for c in literal) or "."
