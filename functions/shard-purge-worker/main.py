"""shard-purge-worker: erases the rows of applied purge requests, a shard to a message."""

from bq_steward.purge import HANDLER
from bq_steward.runtime.push import serve

main = serve(HANDLER)
