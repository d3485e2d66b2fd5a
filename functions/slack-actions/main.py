"""Takes the clicks on bq-steward's messages in Slack, and wakes the job that rules on them."""

from bq_steward._actions.door import serve

main = serve()
