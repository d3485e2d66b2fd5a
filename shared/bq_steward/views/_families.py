"""Whether BigQuery can run the wildcards through which shard families are served.

No listing tells of a row access policy, and one that is added later breaks a view that looks whole.
"""

from collections.abc import Sequence

from google.api_core.exceptions import BadRequest, Forbidden, NotFound

from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.errors import cause_of, is_passing
from bq_steward.runtime.queries import dry_run
from bq_steward.runtime.templates import identifier, render
from bq_steward.views.plan import Problem
from bq_steward.views.subjects import Subject


def unreadable(cloud: Cloud, families: Sequence[Subject]) -> list[Problem]:
    """One free dry run if all is well. Somebody who may not read the rows learns nothing."""
    if not families:
        return []
    columns = {each.target: each.schema.partitioned_by for each in families if each.schema}
    parts = [(target, column and identifier(column)) for target, column in columns.items()]
    try:
        dry_run(cloud, render("bq_steward.views", "families", families=parts), step="views-check")
    except (Forbidden, NotFound) as error:
        if is_passing(error):
            raise
    except BadRequest as error:
        if len(families) > 1:
            half = len(families) // 2
            return [*unreadable(cloud, families[:half]), *unreadable(cloud, families[half:])]
        if "too many" not in cause_of(error).lower():  # a reader's filter names fewer shards
            advice = "A wildcard cannot read a shard with a row access policy or its own key."
            cause = f"its views cannot be queried. {cause_of(error)} {advice}"
            return [Problem(families[0].name, cause)]
    return []
