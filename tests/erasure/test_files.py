"""Files of people, as they are saved and as they go wrong."""

from datetime import date, datetime

import openpyxl
import pytest

from bq_steward.erasure._register.dates import parse_received
from bq_steward.erasure._register.files import MAX_PEOPLE, read_people_file
from bq_steward.runtime.config.erasure import ErasureConfig
from bq_steward.runtime.errors import InputError
from tests.erasure.shop import SECTION

TYPES = {"user_id": {"INT64"}, "device": {"STRING"}, "email": {"STRING"}}


def read(path, text=None, types=TYPES):
    if text is not None:
        path.write_text(text, encoding="utf-8")
    found = read_people_file(path, ErasureConfig(**SECTION), date(2026, 3, 20), lambda: types, "R")
    return [(dict(each.identifiers), each.reference, each.received) for each in found]


WANTED = [
    ({"email": "ann@example.com", "user_id": "7"}, "T-1", date(2026, 3, 14)),
    ({"user_id": "8"}, "R", None),
]


@pytest.mark.parametrize(
    "text",
    [
        "email,user_id,reference,received\nann@example.com,7,T-1,2026-03-14\n,8,,\n",
        "```\nemail,user_id,reference,received\nann@example.com,7,T-1,14 Mar 2026\n,8\n```\n",
        "Requests, March\n\nE-Mail;User ID;Reference;Received\r\n"
        'ann@example.com ;007;T-1;14.03.2026\r\n;;;\r\nN/A;="8"\r\n',
        "\ufeffreceived\treference\tUSER_ID\temail\n"
        "3/14/2026 9:00 AM\tT-1\t7\tann@example.com\n\t\t8\t-\n",
    ],
)
def test_a_file_as_people_save_it(tmp_path, text):
    assert read(tmp_path / "people.csv", text) == WANTED


def test_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["email", "user_id", "reference", "received"])
    book.active.append(["ann@example.com", 7, "T-1", datetime.fromisoformat("2026-03-14T09:30")])
    book.active.append([None, 8.0])
    book.save(tmp_path / "people.xlsx")
    assert read(tmp_path / "people.xlsx") == WANTED


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("email,phone\nsecret@example.com,1", 'row 1: unknown heading "phone"'),
        ("emial\nsecret@example.com", 'row 1: no heading is a kind. Did you mean "email"?'),
        ("secret@example.com\n", "row 1: no heading is a kind"),
        ("", "is empty"),
        ("email\n", "nobody below it"),
        ("email,reference\nsecret@example.com,A\n,B", "row 3: it has no identifier"),
        ("email,user_id\n(not set),0", "row 2: it has no identifier"),
        ("email,received\nsecret@example.com,01/02/2026", 'row 2: "received" is ambiguous'),
        ("email,received\nsecret@example.com,46000", 'row 2: "received" is no date'),
        ("email,received\nsecret@example.com,2026-04-01", 'row 2: "received" is 2026-04-01, which'),
        ("user_id\n1\n1.2E+17", "row 3: a spreadsheet turned"),
        ("email,user_id\nsecret@example.com,#REF!", "row 2: the cell stands for a missing value"),
        ('user_id\n"1,234"', "row 2: the column holds whole numbers"),
        ("device\n12.0\n13.0", 'row 2: device ends in ".0"'),
        ("email\nsecret@example.com,other", "row 2: cell 2 has no heading"),
        ('email,device\n"secret@example.com, b@example.com",', "row 2: a cell holds more than"),
        ("email\nAnn <secret@example.com>", "row 2: a cell holds more than"),
        ("email,reference\nsecret@example.com,For Secret@example.com", "the reference holds an"),
        ("device\n" + "x\n" * (MAX_PEOPLE + 1), "more than 100,000 people"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_file_is_refused_by_row_and_repeats_no_identifier(tmp_path, text, said):
    with pytest.raises(InputError) as caught:
        read(tmp_path / "people.csv", text)
    assert said in str(caught.value)
    assert "secret" not in str(caught.value).lower()


def test_a_leading_zero_stays_in_text_and_is_refused_where_columns_disagree(tmp_path):
    path = tmp_path / "people.csv"
    assert read(path, "user_id\n007", {"user_id": {"STRING"}})[0][0] == {"user_id": "007"}
    with pytest.raises(InputError, match="row 2: the identifier has a leading zero"):
        read(path, types={"user_id": {"STRING", "INT64"}})


@pytest.mark.parametrize(
    "cell",
    ["2026-03-14", "2026/3/14", "20260314", "2026-03-14T09:00:00Z", "2026年3月14日", "14 Mar 2026",
     "Saturday, March 14th, 2026", "14-Mar-26", "3/14/26", "14/03/2026 09:00", "Mar 14, 26"],
)  # fmt: skip
def test_a_date_with_one_reading(cell):
    assert parse_received(cell) == date(2026, 3, 14)


def test_one_bad_row_registers_nobody(bare):
    said = bare.run("erasure", "add", bare.file("user_id\n1\n1.2E+17\n"), exits=2)["error"]
    assert "row 3" in said
    assert bare.states() == {}
