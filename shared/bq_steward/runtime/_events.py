"""What is stored, without the means of storing it: pure modules may import this."""

from pydantic import BaseModel, ConfigDict


class Event(BaseModel):
    """One stored fact. A new field needs a default, so that stored events still open."""

    model_config = ConfigDict(frozen=True)
