"""shard-purge-worker: erases the rows of applied purge requests, a shard to a message.

Each day its sweep also looks for erased people who have returned.
"""

from bq_steward.erasure import HANDLER
from bq_steward.runtime.push import serve

main = serve(HANDLER)
