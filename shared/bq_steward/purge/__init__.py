"""Erasing rows from many shards, provably and reversibly.

Entry points:

- `planning.plan_purge(cloud, Ask(...))` counts and stores a `records.Plan`.
- `requests.load_request(cloud, id)` gives the `Request` that the next three take.
- `applying.apply_request`, `applying.cancel_request` and `restoring.restore_request`.
- `posts.announce(cloud, plan)` posts a plan to Slack.
- `receipts.list_requests(cloud)` and `receipts.read_receipt(cloud, id)` change no user data.
- `worker.HANDLER` is shard-purge-worker, and `checks.checks` is for `doctor`.
"""
