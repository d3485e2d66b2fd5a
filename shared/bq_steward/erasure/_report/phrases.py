"""Words that the command, the certificate, Slack and `status` share."""

from bq_steward.erasure._model.standing import State

MEANINGS: dict[State, str] = {
    "overdue": "It is past its due date, and not erased.",
    "returned": "Rows of people who were erased have been written again.",
    "open": "It has not been erased yet.",
    "incomplete": "The covered tables were erased, but an uncovered table may still hold rows.",
    "erased": "A recount of every covered table found no row of these people.",
    "withdrawn": "It was taken off the register, and its hashes were deleted.",
}


def people(count: int) -> str:
    return "1 person" if count == 1 else f"{count:,} people"
