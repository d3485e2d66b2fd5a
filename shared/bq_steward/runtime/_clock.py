"""BigQuery's time, learnt from its replies. The machine only measures how long ago they came."""

import threading
import time
from datetime import UTC, datetime


class Clock:
    """Never ahead of BigQuery, and never behind a moment that BigQuery has named.

    So an event that is recorded after another was read has the later time, on any two machines.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._offset: float | None = None

    def hear(self, moment: datetime | None) -> None:
        """BigQuery has just said that `moment` is past."""
        if moment is not None:
            offset = moment.timestamp() - time.monotonic()
            with self._lock:
                self._offset = offset if self._offset is None else max(offset, self._offset)

    def read(self) -> datetime | None:
        if self._offset is None:
            return None
        return datetime.fromtimestamp(time.monotonic() + self._offset, UTC)
