"""Which identifiers a directory adds, and which it leaves out as somebody else's too."""

import pytest

from tests.erasure.shop import SECTION

KINDS = {"user_id": "user_id", "email": "email", "device": "user_pseudo_id", "phone": "phone"}
USERS, PHONES, LOG = "acme.crm.users", "acme.crm.phones", "acme.web.log"
#: Each case has values of its own, so that one plan serves all.
DIRECTORY = [
    *[("a1", "a@x", "a-phone"), ("a1", None, "a-laptop")],
    *[("b1", "b@x", "bc-tablet"), ("c1", None, "bc-tablet")],
    *[("d1", "family@x", None), ("e1", "family@x", None)],
    *[("f1", "f@x", "fg-tablet"), ("g1", "g@x", "fg-tablet")],
    *[("h1", "h@x", "hi-tablet"), ("i1", "i@x", "hi-tablet")],
    ("j1", "J@X", "j-phone"),
    ("k1", "k@x", "k-phone"),
    *[("0", "m@x", "unknown"), ("n1", "", "unknown")],
    ("o1", "o@x", "op-tablet"),
]
PHONE_BOOK = [("a1", "555-1", None), ("p1", "555-2", "op-tablet")]
PEOPLE = [
    ",a@x,",  # one hop: the user id and the phone, and not the laptop or the number behind them
    ",b@x,",  # the tablet is a guest's too
    "d1,,",  # the address is another account's too
    ",,fg-tablet",  # a device of two people names neither
    ",h@x,",  # all who use the tablet are erased
    ",i@x,",
    ",,j-phone",  # a device of one person names them
    ",l@x,k-phone",  # the directory gives that device to somebody else
    ",m@x,",  # placeholders tie nothing
    ",o@x,",  # another directory knows the tablet's second user
]
ERASED = "a1 a@x a-phone b1 b@x d1 h1 h@x i1 i@x hi-tablet j1 J@X j-phone m@x o1 o@x"


@pytest.fixture
def site(bare):
    table, columns = bare.sandbox.table, ("user_id", "email", "user_pseudo_id")
    rows = [dict(zip(columns, row, strict=True)) for row in DIRECTORY]
    table(USERS, dict.fromkeys(columns, "STRING"), rows)
    columns = ("user_id", "phone", "user_pseudo_id")
    phones = [dict(zip(columns, row, strict=True)) for row in PHONE_BOOK]
    table(PHONES, dict.fromkeys(columns, "STRING"), phones)
    values = dict.fromkeys(
        pair for row in rows + phones for pair in row.items() if pair[1] is not None
    )
    table(LOG, dict.fromkeys(KINDS.values(), "STRING"), [dict([pair]) for pair in values])
    bare.configure(
        identifiers=SECTION["identifiers"] | {"phone": {"columns": ["phone"]}},
        directories=[USERS, PHONES],
        redact={},
        purge={"datasets": ["acme.crm", "acme.web"]},
    )
    return bare


def logged(site):
    return {value for row in site.sandbox.rows(f"SELECT * FROM `{LOG}`") for value in row.values()}


def test_only_what_is_theirs_alone_is_erased(site):
    before = logged(site)
    site.add("\n".join(["user_id,email,device", *PEOPLE]))
    plan = site.erase()
    assert before - logged(site) == set(ERASED.split())
    assert plan["shared"] == len(["bc-tablet", "family@x", "fg-tablet", "k-phone", "op-tablet"])
    assert [(each["shared"], each["unmatched"]) for each in plan["requests"]] == [(5, 2)]

    # B returns on the tablet alone, which is no return. J's phone has a new owner, and is let go.
    site.sandbox.load(LOG, [{"user_pseudo_id": "bc-tablet"}])
    site.sandbox.load(USERS, [{"user_id": "z1", "email": "z@x", "user_pseudo_id": "j-phone"}])
    assert site.returned() == {USERS: 1}
    again = site.erase()
    assert (again["rows"], again["shared"]) == (0, 1)
    site.sandbox.load(LOG, [{"user_pseudo_id": "j-phone"}])
    assert site.returned() == {}
