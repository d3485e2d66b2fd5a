"""A seeded warehouse that fans out from one raw log, with its logs, its lineage and its truth."""

import json
import math
import random
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

from bq_steward.runtime.names import TableName
from bq_steward.warehouse.audit_log import SINK_TABLE
from tests.unused.history import ANALYST, ETL, path, reference

LOG = f"acme-ops.audit.{SINK_TABLE}"
ROOT = "acme.raw.log"
SCANNER = "scanner@acme.iam.gserviceaccount.com"
LOOKBACK = 100

_DATASET_SIZE = 200
_KINDS = {"table": 89, "view": 8, "family": 3}
_READERS = {"query": 82, "quarterly": 6, "api": 6, "nameless": 3, "export": 3}
_SHARDS = ("20260101", "20260102", "20260103")
_SCHEMA = {"fields": [{"name": "id", "type": "INT64"}]}
_LONG_AGO = "1600000000000"
_DAYS = LOOKBACK + 4
_JOB = "projects/acme/jobs/JOB"
_V2 = "google.cloud.bigquery.v2."

# Each template recurs `rounds` times, evenly over its days, each time as a new job.
_FILL_LOG = f"""
CREATE TABLE `{LOG}` PARTITION BY DATE(timestamp) AS
SELECT
  TIMESTAMP_SUB(CURRENT_TIMESTAMP(), INTERVAL CAST(
    1440 * (nearest + (round + phase) * ({_DAYS} - nearest) / {{rounds}}) AS INT64
  ) MINUTE) AS timestamp,
  STRUCT(
    method AS methodName,
    REPLACE(resource, 'JOB_', CONCAT('r', CAST(round AS STRING), '_')) AS resourceName,
    STRUCT(principal AS principalEmail) AS authenticationInfo,
    [STRUCT(resource AS resource)] AS authorizationInfo,
    REPLACE(metadata, 'JOB_', CONCAT('r', CAST(round AS STRING), '_')) AS metadataJson
  ) AS protopayload_auditlog
FROM `acme-ops.audit.templates`, UNNEST(GENERATE_ARRAY(0, {{rounds}} - 1)) AS round
"""
_NEXT_DAY = f"""
INSERT INTO `{LOG}`
SELECT
  TIMESTAMP_ADD(timestamp, INTERVAL 1 DAY),
  STRUCT(
    protopayload_auditlog.methodName,
    REPLACE(protopayload_auditlog.resourceName, '/jobs/r', '/jobs/next') AS resourceName,
    protopayload_auditlog.authenticationInfo,
    protopayload_auditlog.authorizationInfo,
    REPLACE(protopayload_auditlog.metadataJson, '/jobs/r', '/jobs/next') AS metadataJson
  )
FROM `{LOG}`
WHERE timestamp >= TIMESTAMP_SUB(CURRENT_TIMESTAMP(), INTERVAL 2 DAY)
"""


class Workload:
    """Datasets of 200 tables, each with 5 fed by the root; a tenth of joins cross datasets."""

    def __init__(self, tables, seed=1):
        self.random = random.Random(seed)
        self.kinds = {ROOT: "table"}
        self.sources = defaultdict(list)
        self.links, self.templates, self.jobs, self.read = set(), [], [], set()
        names = [self._add(number) for number in range(tables - 1)]
        self._connect(names, edges=2 * tables)
        feeding = {source for sources in self.sources.values() for source in sources}
        for name in names:
            self._build(name)
            if self.random.random() < (0.15 if name in feeding else 0.65):
                self._use(name)
            elif self.random.random() < 0.2:
                self._query([name], principal=SCANNER)

    def dead(self):
        used, waiting = set(), [ROOT, *self.read]
        while waiting:
            if (name := waiting.pop()) not in used:
                used.add(name)
                waiting += self.sources[name]
        return self.kinds.keys() - used

    def seed(self, sandbox, entries):
        """Fill the sandbox, and return the number of log entries."""
        for dataset in {name.rpartition(".")[0] for name in self.kinds}:
            sandbox.dataset(dataset)
        self._create(sandbox, ROOT)
        tables = [name for name, kind in self.kinds.items() if kind != "view" and name != ROOT]
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(lambda name: self._create(sandbox, name), tables))
        for name in (name for name, kind in self.kinds.items() if kind == "view"):
            self._create(sandbox, name)
        sandbox.import_lineage(sorted(self.links))
        columns = dict.fromkeys(("method", "resource", "principal", "metadata"), "STRING")
        columns |= {"nearest": "FLOAT64", "phase": "FLOAT64"}
        sandbox.table("acme-ops.audit.templates", columns, self.templates)
        rounds = math.ceil(entries / len(self.templates))
        sandbox.rows(_FILL_LOG.format(rounds=rounds))
        now = sandbox.now()
        sandbox.import_jobs(
            job | {"creation_time": (now - timedelta(days=ago(rounds))).isoformat()}
            for ago, job in self.jobs
        )
        return rounds * len(self.templates)

    def pass_a_day(self, sandbox):
        """The last day's jobs run again."""
        sandbox.advance(timedelta(days=1))
        sandbox.rows(_NEXT_DAY)

    def state_size(self, sandbox, gib_a_day, days_passed=0):
        """Have the log billed as if its entries were that large, unless 0. Returns its bytes."""
        if gib_a_day:
            size = {"numBytes": str(int(gib_a_day * 2**30 * (_DAYS + days_passed)))}
            sandbox.call("PATCH", f"/bigquery/v2/{path(LOG)}", size)
        return sandbox.admin.get_table(LOG).num_bytes

    def _add(self, number):
        [kind] = self.random.choices(list(_KINDS), _KINDS.values())
        name = f"acme.d{number // _DATASET_SIZE}.t{number}" + ("_*" if kind == "family" else "")
        self.kinds[name] = kind
        return name

    def _connect(self, names, edges):
        def earlier(number):
            first = number - number % _DATASET_SIZE
            if first and self.random.random() < 0.1:  # a table that other teams share
                other = self.random.randrange(first // _DATASET_SIZE) * _DATASET_SIZE
                return names[other + self.random.randrange(20)]
            return names[self.random.randrange(first, number)]

        inner = [number for number in range(len(names)) if number % _DATASET_SIZE >= 5]
        for number, name in enumerate(names):
            self.sources[name].append(earlier(number) if number % _DATASET_SIZE >= 5 else ROOT)
        count = len(names)
        while count < edges:
            number = self.random.choice(inner)
            if (source := earlier(number)) not in self.sources[names[number]]:
                self.sources[names[number]].append(source)
                count += 1

    def _create(self, sandbox, name):
        if self.kinds[name] == "view":
            selects = (f"SELECT id FROM `{source}`" for source in self.sources[name])
            sandbox.view(name, " UNION ALL ".join(selects), age_days=400)
            return
        for table in {name.replace("*", day) for day in _SHARDS}:
            # A plain request costs half of what the client library's does.
            name = TableName.parse(table)
            body = {"tableReference": name.reference, "creationTime": _LONG_AGO, "schema": _SCHEMA}
            sandbox.call("POST", f"/bigquery/v2/projects/acme/datasets/{name.dataset}/tables", body)

    def _build(self, name):
        chance, fed = self.random.random(), name
        if self.kinds[name] != "view":
            if chance < 0.02:  # through a staging table, which is dropped
                fed = f"{name.rstrip('_*')}_staging"
                self.links.add((self._entity(fed), self._entity(name)))
                self._query([fed], into=name, principal=ETL)
            elif chance < 0.04:  # by a MERGE, which links a table to itself
                self.links.add((self._entity(name), self._entity(name)))
            self._query(self.sources[name], into=fed, principal=ETL)
        self.links.update((self._entity(each), self._entity(fed)) for each in self.sources[name])

    def _use(self, name):
        self.read.add(name)
        [how] = self.random.choices(list(_READERS), _READERS.values())
        if how == "export":
            self.links.add((self._entity(name), f"gcs:exports.`{name}.csv`"))
        elif how == "api" and self.kinds[name] == "table":
            read = {"tableDataRead": {"reason": "TABLEDATA_LIST_REQUEST"}}
            self._log("TableDataService.List", path(name), read, ANALYST, 0, self.random.random())
        else:
            principal = None if how == "nameless" else ANALYST
            self._query([name], principal=principal, nearest=40 if how == "quarterly" else 0)

    def _query(self, named, *, principal, into=None, nearest=0):
        job = f"{_JOB}_{len(self.jobs)}"
        bases = sorted({base for name in named for base in self._bases(name)})
        statement = "CREATE_TABLE_AS_SELECT" if into else "SELECT"
        into = (into or f"acme._results.anon{len(self.jobs)}").replace("*", _SHARDS[-1])
        sql = "SELECT id FROM " + " JOIN ".join(f"`{name}`" for name in named)
        views = [path(name) for name in named if self.kinds.get(name) == "view"]
        stats = {"referencedTables": list(map(path, bases)), "referencedViews": views}
        config = {"query": sql, "destinationTable": path(into), "statementType": statement}
        record = {
            "jobName": job,
            "jobConfig": {"type": "QUERY", "queryConfig": config},
            "jobStats": {"queryStats": stats | {"totalBilledBytes": str(2**30)}},
        }
        phase = self.random.random()
        when = principal, nearest, phase
        self._log(
            "JobService.InsertJob", job, {"jobChange": {"after": "DONE", "job": record}}, *when
        )
        for base in bases:
            read = {"tableDataRead": {"reason": "JOB", "jobName": job}}
            self._log("JobService.InsertJob", path(base), read, *when)
        row = {
            "project_id": "acme",
            "job_id": f"r0_{len(self.jobs)}",
            "user_email": principal,
            "job_type": "QUERY",
            "statement_type": statement,
            "query": sql,
            "destination_table": reference(into),
            "referenced_tables": list(map(reference, bases)),
        }
        self.jobs.append((lambda rounds: nearest + phase * (_DAYS - nearest) / rounds, row))

    def _log(self, method, resource, metadata, principal, nearest, phase):
        template = {"method": _V2 + method, "resource": resource, "principal": principal}
        when = {"nearest": nearest, "phase": phase}
        self.templates.append(template | when | {"metadata": json.dumps(metadata)})

    def _bases(self, name):
        if self.kinds.get(name) != "view":
            return [name]
        return [base for source in self.sources[name] for base in self._bases(source)]

    def _entity(self, name):
        return f"bigquery:sharded:{name[:-1]}" if name.endswith("*") else f"bigquery:{name}"
