"""Runs in dbt's environment: a line of arguments in, a line of results out.

Importing dbt takes longer than a build, so one process serves every command.
"""

import json
import sys

from dbt.cli.main import dbtRunner

replies, sys.stdout = sys.stdout, sys.stderr
for line in sys.stdin:
    outcome = dbtRunner().invoke(json.loads(line))
    nodes = {
        each.node.unique_id: {"status": each.status, "message": each.message}
        for each in getattr(outcome.result, "results", ())
    }
    reply = {"success": outcome.success, "error": repr(outcome.exception), "nodes": nodes}
    print(json.dumps(reply), file=replies, flush=True)
