"""What the user was told, held against what the sandbox holds. It imports nothing of the product.

Steps report what they did and heard. After each step, `check` runs every function of `CHECKS`.
"""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from fnmatch import fnmatchcase

from tests.histories.site import FULL, RESTRICTED, SOURCE

#: By the manual: how long an apply keeps a request open, and time travel plus fail-safe.
OPEN_FOR, RECOVERABLE_FOR = timedelta(days=5), timedelta(days=14)
#: A command and the look after it are not at the same instant.
_SLACK = timedelta(minutes=10)


@dataclass
class Request:
    id: str
    tables: str
    #: A row matches if it has each of these values.
    wanted: dict
    #: The table in which it keeps the rows, and empties them.
    redacts: str | None = None
    #: None until it is applied.
    closes: datetime | None = None
    restorable_until: datetime | None = None
    stopped: bool = False
    restored: bool = False
    #: The rows that it was seen to delete.
    deleted: set = field(default_factory=set)
    #: Those, and every matching row that had been written when it was said to be done.
    erased: set = field(default_factory=set)

    def matches(self, row, table):
        values = (getattr(row, column) == value for column, value in self.wanted.items())
        return fnmatchcase(table, self.tables) and all(values)


@dataclass(frozen=True)
class Promise:
    request: str
    date: datetime
    rows: frozenset


class Oracle:
    def __init__(self, site):
        self.site = site
        #: How often each kind of step ran, and how often a check had something to check.
        self.figures = Counter()
        self.requests = []
        self.promises = []
        #: For each row, the table into which it was loaded, and when.
        self.home, self.loaded = {}, {}
        #: For each row, the last time at which anything held it, and what did.
        self.last_held = {}
        #: The (view, column) pairs that a restricted view may show.
        self.cleared = set()
        self.held = {}
        #: For each hand-made copy of a hand-made copy, its base.
        self.second_hand = {}
        #: The rows of such a copy whose base has gone, which the manual says no date accounts for.
        self._untraceable = set()
        #: The request that this step tried to restore, and whether it succeeded.
        self._restore = None, False
        self._shown = None

    def wrote(self, table, rows):
        for row in rows:
            self.home[row], self.loaded[row] = table, self.site.now()

    def applied(self, request, receipt):
        request.closes = self.site.now() + OPEN_FOR
        if receipt["state"] == "done":
            request.erased |= {row for row, at in self.home.items() if request.matches(row, at)}
        self.heard(request, receipt)

    def stopped(self, request):
        request.stopped = True
        request.closes = request.closes and min(request.closes, self.site.now())

    def heard(self, request, receipt):
        """Each date stays a promise, whatever later receipts say, until `released`."""
        self.look()
        self.site.log.append(f"  {request.id}: {receipt['state']}, {receipt['beyond_recovery']}")
        if receipt["restorable_until"]:
            request.restorable_until = datetime.fromisoformat(receipt["restorable_until"])
        if receipt["beyond_recovery"] and request.erased:
            date = datetime.fromisoformat(receipt["beyond_recovery"])
            self.promises.append(
                Promise(request.id, date, frozenset(request.erased - self._untraceable))
            )
        elif request.erased and not request.stopped:
            self.figures["Receipts that withheld their date"] += 1

    def released(self, rows):
        """The user has knowingly brought back or copied these rows, so their dates lapse."""
        self.promises = [Promise(p.request, p.date, p.rows - set(rows)) for p in self.promises]

    def restoring(self, request, *, began, succeeded):
        self._restore = request, succeeded
        if began:
            self.stopped(request)
            self.promises = [each for each in self.promises if each.request != request.id]
            request.erased = set()
            request.restored |= succeeded

    def synced(self, *, adopt):
        """The manual's rules for `hold`, but for those that hide more than the user asked."""
        for table in self.site.names(SOURCE):
            view = "events" if ".events_" in table else table.rpartition(".")[2]
            for column in self.held[table].columns:
                if adopt or self.site.rules.get((view, column)) is False:
                    self.cleared.add((view, column))
        pii = {rule for rule, is_pii in self.site.rules.items() if is_pii}
        self.cleared = {(v, c) for v, c in self.cleared if not pii & {(v, c), ("*", c)}}

    def look(self, *, waited=False):
        """Note where each row is, and which request took those that have left their table."""
        before, now = self.held, self.site.now()
        self.held = self.site.look()
        for name, table in (*(before.items() if waited else ()), *self.held.items()):
            until = min(now, table.expires or now)
            for row in table.rows:
                self.last_held[row] = max(self.last_held.get(row, (until, name)), (until, name))
        for name, base in self.second_hand.items():
            if base not in self.held and name in before:
                self._untraceable.update(before[name].rows)
        for name in before.keys() & self.site.names(SOURCE):
            for row in set(before[name].rows) - set(self.held[name].rows):
                taker = self._taker(row, name, self.held.keys() - before.keys())
                kept = self.held[name].redacted.count(row.n)
                assert kept == (taker.redacts == name), f"{name} has {row} redacted {kept} times"
                self.figures["Rows that were redacted"] += kept
                taker.deleted.add(row)
                taker.erased.add(row)

    def check(self):
        self.look()
        for check in CHECKS:
            check(self)
        self._restore = None, False

    def _taker(self, row, table, new):
        backups = [name for name in new if row in self.held[name].rows]
        for request in self.requests:
            if request.matches(row, table) and any(request.id in name for name in backups):
                return request
        raise AssertionError(f"{row} left {table}, and no request that it matches backed it up")


def nothing_outlives_its_date(oracle):
    """Not even in time travel or fail-safe, which the sandbox lacks and the oracle adds."""
    now = oracle.site.now()
    due = [each for each in oracle.promises if each.date <= now and each.rows]
    if not due:
        return
    views = oracle.site.names(FULL, RESTRICTED)
    in_views = {row.get("n"): view for view in views for row in oracle.site.through(view)[1]}
    for table in oracle.site.names(SOURCE):
        for n in oracle.held[table].redacted:
            in_views.pop(n, None)
    for promise in due:
        said = f"{promise.request} is beyond recovery after {promise.date}"
        for row in promise.rows:
            until, holder = oracle.last_held[row]
            assert until + RECOVERABLE_FOR <= promise.date + _SLACK, (
                f"{said}, yet {holder} held {row} at {until}"
            )
            assert row.n not in in_views, f"{said}, yet {in_views[row.n]} shows {row}"
    oracle.figures["Checks of dates that had passed"] += 1
    oracle.figures["Erased rows looked for in them"] += len({r for p in due for r in p.rows})


def a_restore_returns_its_rows(oracle):
    """Only another request that was open since a row was loaded may keep it out."""
    request, succeeded = oracle._restore
    if not succeeded:
        return
    others = [each for each in oracle.requests if each.closes and not each.restored]
    for row in request.deleted:
        table = oracle.home[row]
        if any(o.matches(row, table) and oracle.loaded[row] < o.closes for o in others):
            oracle.figures["Rows that another request could keep out"] += 1
            continue
        copies = oracle.held[table].rows.count(row) if table in oracle.held else 0
        assert copies == 1, f"{request.id} was restored, yet {table} has {row} {copies} times"
        assert row.n not in oracle.held[table].redacted, f"{table} has {row} redacted as well"
        oracle.figures["Rows that a restore had to return"] += 1
        oracle.figures["Redactions that a restore had to undo"] += request.redacts == table
    oracle.figures["Checks of successful restores"] += 1


def a_restore_in_time_succeeds(oracle):
    request, succeeded = oracle._restore
    until = request and request.restorable_until
    in_time = until and oracle.site.now() + _SLACK < until

    def has_a_place(row):
        """A redaction is undone in the row that it left, which a table made anew lacks."""
        held = oracle.held.get(table := oracle.home[row])
        return held and (request.redacts != table or row.n in held.redacted or row in held.rows)

    if in_time and all(map(has_a_place, request.deleted)):
        assert succeeded, f"{request.id} is restorable until {until}, yet its restore failed"
        oracle.figures["Checks of restores before their last day"] += 1


def no_view_shows_a_hidden_column(oracle):
    site = oracle.site
    views, sources = site.names(RESTRICTED), site.names(SOURCE)
    state = (
        [oracle.held[view].version for view in views],
        {table: oracle.held[table].columns for table in sources},
        set(oracle.cleared),
    )
    if state == oracle._shown:
        return
    oracle._shown = state
    existing = {column for table in sources for column in oracle.held[table].columns}
    for view in views:
        name = view.rpartition(".")[2]
        hidden = {column for column in existing if (name, column) not in oracle.cleared}
        shown, _ = site.through(view)
        assert not hidden.intersection(shown), f"{view} shows {hidden.intersection(shown)}"
        oracle.figures["Checks of a readable view with columns to hide"] += bool(hidden and shown)


CHECKS = [
    nothing_outlives_its_date,
    a_restore_returns_its_rows,
    a_restore_in_time_succeeds,
    no_view_shows_a_hidden_column,
]
