"""A GA4 dataset with a concurrent writer, and the ledger against which a purge is judged."""

from collections import Counter
from datetime import timedelta
from itertools import count

from google.cloud import bigquery

from tests.purge.batches import ask_for, part
from tests.purge.warehouse import BACKUPS, field

SECRET = "secret-4711"
#: Stands for the user of a row that was redacted.
REDACTED = "(redacted)"
SCHEMA = [
    field("user_id"),
    field("n", "INT64"),
    field("params", "RECORD", field("key"), field("value", "JSON"), mode="REPEATED"),
]


_BY_N = {"field": "n", "range": {"start": 0, "end": 100, "interval": 3}}


def _row(user, n):
    if user == REDACTED:
        return {"user_id": None, "n": n, "params": []}
    return {"user_id": user, "n": n, "params": [{"key": "k", "value": {"n": n}}] * (n % 2)}


class Site:
    def __init__(self, sandbox, dataset, random):
        self.sandbox = sandbox
        self.family = f"{dataset}.events_*"
        self._invoices, self._register = f"{dataset}.invoices", f"{dataset}.register"
        today = sandbox.now().date()
        old, recent, self._unborn = (
            f"{dataset}.events_{today - timedelta(days=days):%Y%m%d}" for days in (30, 1, 0)
        )
        #: Every row ever written, as (user, n), by table.
        self.ledger = {}
        #: For each matching row that was written after the plan, when that write had ended.
        self.written = {}
        self._numbers = count(10, 2)  # even, so without the JSON that streaming takes as text
        self._create(old, [(SECRET, 1), (SECRET, 1), (SECRET, 2), ("bob", 1), (None, 2)])
        self._create(recent, [(SECRET, 3), ("bob", 3)][random.random() < 0.3 :])
        # A family under the same prefix, which no request names.
        self.decoy = f"{dataset}.events_intraday_{today:%Y%m%d}"
        self._create(self.decoy, [(SECRET, 5)])

    def batch(self):
        """Ask for the shards, and then for partitioned invoices, which are redacted."""
        self._create(
            self._invoices, [(SECRET, 1), (SECRET, 1), (SECRET, 2), (SECRET, 7), ("bob", 1)]
        )
        invoices = part(self._invoices, ("params",), stage=1, user_id="user")
        events = part(self.family, user_id="user")
        return ask_for(self.sandbox, self._register, [("user", SECRET)], invoices, events)

    @property
    def shards(self):
        return [table for table in self.ledger if table != self.decoy]

    def write(self, random):
        """One change of the kind that goes on beside a purge."""
        table = random.choice(self.shards)
        change = random.choice(["other", "matching", "twin", "stream", "rewrite", "appear"])
        row = ("bob" if change == "other" else SECRET, next(self._numbers))
        if change == "appear" and self._unborn not in self.ledger:
            self._create(self._unborn, [row, ("bob", 0)])
            self._note(self._unborn, [row])
        elif change == "twin":  # the exact copy of a row that is still there
            one = f"SELECT * FROM `{table}` WHERE n = 2 AND user_id = '{SECRET}' LIMIT 1"
            twin = f"INSERT INTO `{table}` {one}"
            copies = self.sandbox.admin.query_and_wait(twin).num_dml_affected_rows
            self._add(table, [(SECRET, 2)] * copies)
        elif change == "stream":
            assert not self.sandbox.admin.insert_rows_json(table, [_row(*row)])
            self._add(table, [row])
        elif change == "rewrite":  # from the source, as GA4 does: erased rows come back
            config = bigquery.LoadJobConfig(write_disposition="WRITE_TRUNCATE", schema=SCHEMA)
            config.range_partitioning = self.sandbox.admin.get_table(table).range_partitioning
            rows = [_row(*each) for each in self.ledger[table].elements()]
            self.sandbox.admin.load_table_from_json(rows, table, job_config=config).result()
            self._note(table, self.ledger[table])
        else:
            self.sandbox.load(table, [_row(*row)])
            self._add(table, [row])

    def check_nothing_lost(self, request):
        """No row that fails to match is gone, and every row that is gone is in a backup."""
        listed = [each.table_id for each in self.sandbox.admin.list_tables(BACKUPS)]
        snapshots = [f"{BACKUPS}.{n}" for n in listed if request in n and not n.endswith("_ids")]
        found = self._read([*self.ledger, *snapshots])
        assert found[self.decoy] == self.ledger[self.decoy], "a table outside the plan changed"
        for table in self.shards:
            gone = self.ledger[table] - found[table]
            kept = Counter((REDACTED, n) for _, n in gone.elements() if table == self._invoices)
            assert found[table] - self.ledger[table] == kept, f"{table} has the wrong rows"
            assert all(user == SECRET for user, _ in gone), f"{table} lost a row that is no match"
            for snapshot in snapshots:
                if snapshot.endswith(table.rpartition(".")[2]):
                    gone -= gone & found[snapshot]
            assert not gone, f"{table} lost a row that no backup has"

    def check_erased(self, recounted_at):
        """Any matching row was written after the last recount began."""
        for table, rows in self._read(self.shards).items():
            for row in rows:
                late = (at := self.written.get((table, row))) and at >= recounted_at
                assert row[0] != SECRET or late, f"done, though {table} has a matching row"

    def check_whole(self):
        assert self._read(list(self.ledger)) == self.ledger, "the rows are not the original ones"

    def _create(self, table, rows):
        layout = {"rangePartitioning": _BY_N} if table == self._invoices else {}
        self.sandbox.table(table, SCHEMA, [_row(*row) for row in rows], **layout)
        self.ledger[table] = Counter(rows)

    def _add(self, table, rows):
        self.ledger[table].update(rows)
        self._note(table, rows)

    def _note(self, table, rows):
        self.written |= {(table, row): self.sandbox.now() for row in rows}

    def _read(self, tables):
        union = " UNION ALL ".join(f"SELECT '{t}' AS t, * FROM `{t}`" for t in tables)
        found = {table: Counter() for table in tables}
        for row in self.sandbox.rows(union):
            table, user = row.pop("t"), row["user_id"]
            key = user or (REDACTED if table.endswith("invoices") else None), row["n"]
            assert row == _row(*key), f"a row of {table} was altered"
            found[table][key] += 1
        return found
