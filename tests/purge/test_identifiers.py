import csv

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bq_steward.purge._plan import identifiers
from bq_steward.purge._plan.identifiers import as_numbers, read_ids
from bq_steward.runtime.errors import InputError


def read(tmp_path, content, column="user_id"):
    path = tmp_path / "ids.csv"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_ids(path, column)


@pytest.mark.parametrize(
    "content",
    [
        "007\nab-1\n",
        "\ufeffuser_id\r\n007\r\n\r\nab-1\r\n007\r\n",
        'User ID\n"007"\n  ab-1  ',
        "id\n007\nab-1",
        "```csv\nuser_id\n007\nab-1\n```",
        "=\"007\"\n'ab-1'",
        "'007\n“ab-1”",
        "name,user_id\nAnn,007\nBo,\nCy,ab-1\n",
        "Erasure requests, May\n\nid;user_id\n1;007\n2;ab-1\n",
        "Erasure requests\nuser_id\n007\nuser_id\nab-1\n",
        "007\nuser_id\nab-1\n",
        "user_id\n007\nab-1\n".encode("utf-16"),
    ],
)
def test_a_file_as_people_save_it(tmp_path, content):
    assert list(read(tmp_path, content)) == ["007", "ab-1"]


def test_each_id_keeps_its_first_row_number(tmp_path):
    assert read(tmp_path, "id\n\na\nb\na\n", "user.id") == {"a": 3, "b": 4}


@pytest.mark.parametrize(
    "header", ["customer_id", "GA4 Client ID", "user_pseudo_id", "clientId", "E-mail", "USERNAME"]
)
def test_a_header_of_another_name_is_no_id_and_is_pointed_out(tmp_path, caplog, header):
    assert read(tmp_path, f"{header}\n007\nab-1\n") == {"007": 2, "ab-1": 3}
    assert "row 1 was taken for a header" in caplog.text
    assert header not in caplog.text.replace(str(tmp_path), "")


@pytest.mark.parametrize("first", ["david", "Astrid", "ann.id", "id_7", "xKqzId", "user_1"])
def test_the_first_id_of_a_bare_list_is_no_header(tmp_path, first):
    assert read(tmp_path, f"{first}\n007\n") == {first: 1, "007": 2}


@pytest.mark.parametrize("value", ["1,234,567", "1.000", "1\u202f234", "12.0", "12,00"])
def test_a_formatted_number_is_refused_for_a_column_of_numbers(tmp_path, value):
    with pytest.raises(InputError, match="row 2: the column holds whole numbers") as refusal:
        as_numbers({"7": 1, value: 2}, tmp_path, also_text=False)
    assert value not in str(refusal.value)


def test_ids_that_only_look_like_numbers_or_headers_survive(tmp_path):
    ids = ["david", "12e45678", "1e5", "1234567890.1700000000", "auth0|12", "12.0"]
    assert list(read(tmp_path, "\n".join(ids))) == ids


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("user_id\nsecret\n1.2E+17\n", "row 3: a spreadsheet turned"),
        ("n;user_id\n1;secret\n2;1,2E+17\n", "row 3: a spreadsheet turned"),
        ("secret\n(not set)\n", "row 2: the cell stands for a missing value"),
        ("secret\nNULL\n", "row 2: the cell stands for a missing value"),
        ("secret,Ann\nother,Bo\n", 'row 1 has several cells, and no header says "user_id"'),
        ("id,name\nsecret,Ann\n", 'no header says "user_id"'),
        ("name,user_id\nDoe, Ann,secret\n", "row 2 has more cells than the header"),
        ("user_id,User Id\nsecret,b\n", "two columns"),
        ('"secret\nother"\n', "several lines"),
        ("\x1b[32msecret\x1b[0m", "control character"),
        ('a\n"secret\nb\n', "row 2: a quotation mark is not closed"),
        ("user_id\n12.0\n13.0\n", "saved as floating point"),
        ("user_id\n\n", "holds no identifier"),
        pytest.param("secret" * 200, "longer than 1,024", id="long"),
    ],
)
def test_a_doubtful_file_is_refused_without_quoting_it(tmp_path, content, cause):
    with pytest.raises(InputError) as refusal:
        read(tmp_path, content)
    assert cause in str(refusal.value)
    assert "secret" not in str(refusal.value)
    assert "E+17" not in str(refusal.value)


def test_a_workbook_number_that_lost_digits_is_refused(tmp_path):
    book = openpyxl.Workbook()
    for cell in ("user_id", "007", 123456789012345678):
        book.active.append([cell])
    book.save(tmp_path / "ids.xlsx")
    with pytest.raises(InputError, match="row 3: a spreadsheet turned"):
        read_ids(tmp_path / "ids.xlsx", "user_id")


def test_too_many_ids_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(identifiers, "MAX_IDS", 2)
    assert len(read(tmp_path, "a\nb\na")) == 2
    with pytest.raises(InputError, match="more than 2 identifiers"):
        read(tmp_path, "a\nb\nc")


@settings(max_examples=60)
@given(
    ids=st.lists(st.from_regex(r"0[0-9a-dé,;\" |]{0,8}[0-9]", fullmatch=True), min_size=1),
    delimiter=st.sampled_from(",;\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_whatever_a_csv_writer_saves_is_read_back(tmp_path, ids, delimiter, quoting):
    with (tmp_path / "ids.csv").open("w", newline="", encoding="utf-8-sig") as file:
        writer = csv.writer(file, delimiter=delimiter, quoting=quoting)
        writer.writerows([("ticket", "user_id"), *enumerate(ids)])
    assert set(read_ids(tmp_path / "ids.csv", "user_id")) == set(ids)
