import csv
import io
import zipfile
from datetime import date

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bq_steward.runtime.errors import InputError
from bq_steward.runtime.tabular import Headings, read_rows, records, to_csv

HEADINGS = Headings({"table": ["table name"], "keep": []}, required=["table"])


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tabular")

    def read(content, name="list.csv", max_bytes=2**20, headings=None):
        path = folder / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return list(read_rows(path, max_bytes=max_bytes, headings=headings))

    return read


def workbook(*sheets, number_format="General"):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
        sheet["A1"].number_format = number_format
    out = io.BytesIO()
    book.save(out)
    return out.getvalue()


def test_rows_are_numbered_as_a_spreadsheet_shows_them(read):
    assert read('a,"b\nc",,\r\n\r\n \u3000,\r\u200bd\n') == [(1, ("a", "b\nc")), (4, ("d",))]


@pytest.mark.parametrize(
    ("text", "cells"),
    [
        ("auth0|1\nauth0|2\n", ("auth0|2",)),
        ("Kept, for now\ntable|keep\na,b|yes\n", ("a,b", "yes")),
        ("table;keep\na,b,c;yes\n", ("a,b,c", "yes")),
        ("sep=;\na,b;c\n", ("a,b", "c")),
        ("a\t\tc\n", ("a", "", "c")),
    ],
)
def test_the_delimiter_is_found(read, text, cells):
    assert read(text, headings=HEADINGS)[-1].cells == cells


@pytest.mark.parametrize(
    ("cells", "encoding"),
    [
        (["hélène"], "cp1252"),
        (["email", "hélène@example.com"], "cp1252"),
        (["rené", "jörg", "José Muñoz", "O’Brien"], "cp1252"),
        (["O’Brien", "D’Arcy", "bob"], "cp1252"),
        (["山田太郎"], "cp932"),
        (["一覧", "table", "aaa表"], "cp932"),
        (["a+b-c@x.com", "+AGE-", "q~{b/c=~}"], "utf-8"),
        (["Ольга", "ааг1иаОь", "Ｋｅｉ＠example.com"], "utf-8"),
        (["\x1b[32mu1\x1b[0m", "u22"], "utf-8"),
        (["Ольга", "😀"], "utf-8-sig"),
        (["hélène", "007"], "utf-16-be"),
        (["hélène"], "utf-32"),
    ],
)
def test_a_few_short_ids_are_read_as_they_were_written(read, cells, encoding):
    assert [row.cells[0] for row in read("\r\n".join([*cells, ""]).encode(encoding))] == cells


def test_records_begin_below_the_header_and_are_padded(read):
    rows = read("Report\n\nowner,Table_Name (full),KEEP?\nme,a\nme,b,yes,why\n", headings=HEADINGS)
    assert list(records(rows, HEADINGS, "list.csv")) == [
        (4, {"table": "a", "keep": ""}, ()),
        (5, {"table": "b", "keep": "yes"}, ("me", "why")),
    ]


def test_a_workbooks_cells_read_as_excel_shows_them(read):
    row = [123, 7.0, 1.5, True, date(2026, 1, 2), None, 123456789012345678]
    [(_, cells)] = read(workbook([row], number_format="00000"), "misnamed.csv")
    assert cells == ("00123", "7", "1.5", "TRUE", "2026-01-02", "", "1.23456789012346E+17")


def test_rows_on_a_second_sheet_are_not_passed_over(read):
    with pytest.raises(InputError, match="only one sheet is read"):
        read(workbook([["table"], ["a"]], [["table"], ["b"]]), headings=HEADINGS)


def test_files_past_the_limits_are_refused(read):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", b" " * 11 * 2**20)
    with pytest.raises(InputError, match="unpacks to more than the limit of 10 MiB"):
        read(packed.getvalue())
    with pytest.raises(InputError, match="larger than the limit of 1 MiB"):
        read(b"1\n" * 2**20)
    with pytest.raises(InputError, match=r"row 2: .* longer than 131,072"):
        read("a\n" + "b" * 200_000)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (workbook([["a"]])[:-40], "damaged"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "old or encrypted"),
        (b"table,keep\nusers\0,yes\norders,no\n", "not UTF-8"),
    ],
    ids=["truncated", "xls", "stray NUL"],
)
def test_an_unreadable_file_is_named_as_such(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)


def test_millions_of_empty_rows_are_refused(tmp_path):
    (tmp_path / "ids.csv").write_text("a" + "\n" * 3_000_000)
    with pytest.raises(InputError, match="limit of 2,097,152 empty rows"):
        list(read_rows(tmp_path / "ids.csv", max_bytes=2**22))


def test_space_after_a_quoted_cell_of_several_lines_is_no_fault(read):
    assert [row.cells for row in read('"a\n,""b"" c" ,d\n"e" ,f')] == [
        ('a\n,"b" c', "d"),
        ("e", "f"),
    ]


def test_written_text_is_never_a_formula():
    text = to_csv(["a", "b"], [["=1+1", -1], [" @x", None], ["\tx", "a,b"]])
    assert text == "a,b\r\n'=1+1,-1\r\n' @x,\r\n'\tx,\"a,b\"\r\n"


CELLS = st.text("ab表 ,;|\t\n\"'").map(str.strip).filter(bool)


@given(
    rows=st.lists(st.tuples(CELLS, CELLS), max_size=5),
    delimiter=st.sampled_from(",;\t"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp932"]),
)
def test_what_a_csv_writer_wrote_is_read_back(read, rows, delimiter, encoding):
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter).writerows([("一覧",), ("table", "keep"), *rows])
    found = read(out.getvalue().encode(encoding), headings=HEADINGS)
    assert [row.cells for row in found[2:]] == rows


@given(
    content=st.binary(max_size=60) | st.text('a,;"\r\n\0 sep=').map(str.encode), xlsx=st.booleans()
)
def test_any_bytes_give_rows_or_a_message_with_the_files_name(read, content, xlsx):
    try:
        outcome = read(b"PK\x03\x04" * xlsx + content, headings=HEADINGS)
    except InputError as error:
        outcome = str(error)
    assert "list.csv" in outcome or all(row.cells[-1] for row in outcome)
