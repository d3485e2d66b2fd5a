"""An entry of the `views` section."""

from typing import Annotated, Literal

from pydantic import Field

from bq_steward.runtime.config.section import Section
from bq_steward.runtime.names import DatasetName

#: A name for each kind of the user's own, and its RE2 expression.
Patterns = dict[str, Annotated[str, Field(min_length=1)]]


class ViewSource(Section):
    source: DatasetName
    """The dataset whose tables get views."""
    full: DatasetName
    """The dataset of the views that show every column."""
    restricted: DatasetName
    """The dataset of the restricted views, which leave out personal data."""
    rules: str
    """A Google Sheets URL, or a CSV, TSV or xlsx file relative to `steward.yaml`."""
    new_columns: Literal["hold", "expose"] = "hold"
    """Whether a column that no rule names is held for review, or shown at the next sync."""
    authorize: Literal["dataset", "view"] = "dataset"
    """Whether the source's access list names the two view datasets, or each view."""
    include_views: bool = False
    """Whether the source's own views and materialized views get views too."""
    scan_values: bool = False
    """Whether syncs sample the values, and hold back columns that contain personal data."""
    daily_scan_bytes: int = Field(50 * 2**30, ge=10 * 2**20)
    """The most that the samples of `scan_values` may bill in a UTC day, unless adopting: 50 GiB."""
    patterns: Patterns = Field(default_factory=dict)
    """Further kinds of personal data in this source: a name and an RE2 expression for each."""
