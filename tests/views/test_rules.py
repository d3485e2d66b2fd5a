import openpyxl
import pytest

from bq_steward.runtime.errors import InputError
from bq_steward.runtime.tabular import read_rows
from bq_steward.views.likely_pii import looks_like_pii
from bq_steward.views.rules import HEADINGS, MAX_BYTES, parse_rules

CLEAN = "table,column,pii\nusers,email,yes\nusers,address.zip,\norders,total,no\n"
MEANING = [
    ("", "users", "email", True),
    ("", "users", "address.zip", True),
    ("", "orders", "total", False),
]


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "pii.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        rules = parse_rules(read_rows(path, max_bytes=MAX_BYTES, headings=HEADINGS), "pii.csv")
        return [(rule.dataset, rule.table, rule.column, rule.pii) for rule in rules]

    return read


JAPANESE = "テーブル名,カラム名,個人情報\nusers,email、address.zip,はい\norders,total,いいえ\n"
SAVED = {
    "clean": CLEAN,
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16 and tabs": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "shift_jis": JAPANESE.encode("cp932"),
    "half-width kana": "ﾃｰﾌﾞﾙ,ｶﾗﾑ,pii\n".encode("cp932") + CLEAN.partition("\n")[2].encode(),
    "semicolons": "table;column;pii\nusers;email, address.zip;Y\norders;total;N\n",
    "title": "PII list, 2026\n\n,,\n" + CLEAN,
    "blank and ragged": "table,column,pii,note\n\nusers,email\n,,FALSE\n"
    "users,address.zip,,,checked\norders,total,no",
    "extra columns": "No.,PII?,Column Name,Owner,Table Name\n1,TRUE,email,a,users\n"
    "2,✓,address.zip,b,users\n3,FALSE,total,c,orders\n",
    "spaces and case": " TABLE , Column ,PII\n\u3000Users , EMAIL\u00a0, Yes \n"
    "ｕｓｅｒｓ,Address．Zip,\n`orders`,`total`,Not PII\n",
    "lines in a cell": 'table,column,pii\nusers,"email\naddress[].zip" ,\norders,total,0\n',
    "repeated header and a note": CLEAN + "# checked in May\ntable,column,pii\n",
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_a_file_as_people_save_it_means_what_the_clean_one_does(read, content):
    assert read(content) == MEANING


def test_a_workbook_is_read_from_the_sheet_with_the_header(read, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["How to fill this in"])
    sheet = book.create_sheet("Rules")
    for row in [["table", "column", "pii"], *([*rule[1:]] for rule in MEANING)]:
        sheet.append(row)
    book.save(tmp_path / "book.xlsx")
    assert read((tmp_path / "book.xlsx").read_bytes()) == MEANING


def test_a_dataset_may_stand_in_its_own_cell_or_before_the_table(read):
    text = "dataset,table,column\ncrm,a,x\n,crm.b,x\ncrm,acme:crm.c,*\n*,*,s.*\n"
    assert [rule[:3] for rule in read(text)] == [
        ("crm", "a", "x"),
        ("crm", "b", "x"),
        ("acme.crm", "c", "*"),
        ("", "*", "s"),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "pii.csv is empty"),
        ("\n ,,\n", "pii.csv is empty"),
        ("table,column\n", "has a header and no rules"),
        ("users,email\n", 'has no header.*Row 1 reads "users, email"'),
        ("table,column\nusers,email\n\n,phone\n", 'row 4: the column "phone" has no table'),
        ("table,column\nusers,\n", 'row 2: the table "users" has no column'),
        ("table,column,pii\nusers,email,maybe\n", 'row 2: pii is "maybe"'),
        ("table,column,pii\nusers,email,-\n", 'row 2: pii is "-"'),
        ("table,column\nusers,email (work)\n", "row 2: .* is not a column"),
        ("table,column\nusers,*_email\n", "row 2: .* is not a column"),
        ("table,column\nusers,a" + ".a" * 16, "row 2: .* is not a column"),
        ("table,column\nusers (old),email\n", "row 2: .* is not a table name"),
        ("table,column\nusers,#N/A\n", "row 2: .* spreadsheet's error"),
        ("dataset,table,column\ncrm,ads.users,email\n", 'row 2: the dataset is "crm"'),
        ('table,column\nusers,"email\nusers,phone\n', "row 2: a quotation mark is not closed"),
        ("table,column,field\nusers,a,b\n", 'row 1: "column" and "field" both mean'),
        (b"\x89PNG\r\n\x1a\n\xff\xfe\x81", "is not UTF-8"),
    ],
)
def test_a_doubtful_file_is_refused_with_the_row_and_the_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_rules_past_the_limit_are_refused_before_they_are_all_built(read):
    names = ";".join(f"n{number}" for number in range(10_000))
    with pytest.raises(InputError, match="row 2: there are more rules than the limit of 100,000"):
        read(f"table,column\n{names},{names}\n")


@pytest.mark.parametrize(
    "name",
    [
        *("email", "billing.PhoneNumber", "userIP", "tel2", "name", "lastName", "氏名", "dob"),
        *("fname", "ccn", "user_pseudo_id", "customer.name", "blood_type"),
    ],
)
def test_a_personal_name_looks_like_pii(name):
    assert looks_like_pii(name)


@pytest.mark.parametrize(
    "name", ["event_name", "description", "hotel", "page", "shipping_fee", "email_verified_at"]
)
def test_an_ordinary_name_does_not(name):
    assert not looks_like_pii(name)
