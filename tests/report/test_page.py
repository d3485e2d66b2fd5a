import pytest

from bq_steward.report.page import write_page
from bq_steward.unused._model.findings import Finding
from tests.harness.small_warehouse import READER, furnish, let_read
from tests.report.contents import contents_of, forest, table

pytestmark = pytest.mark.xdist_group("browser")

HOSTILE = '</script></title><img src="x" onerror="console.error(1)">{{7*7}}<!--'


def names(page):
    return page.locator("#candidates summary").all_text_contents()


def test_command_writes_every_section(steward, visit):
    furnish(steward)
    plan = ("purge", "plan", "--tables", "acme.ga.events_*", "--where", "user = 'Jane Doe'")
    steward.run(*plan, "--reference", HOSTILE)
    result = steward.run("report", "--html", "page.html", "--json")
    page = visit(steward.folder / "page.html")
    # An old TiB at $0.01 a GiB, and an hour of 500 slots at $0.06, which is $6.25 on demand.
    assert result.json["savings"]["retiring"] == pytest.approx(10.24 + 30, abs=0.01)
    assert result.json["savings"]["routing"] == pytest.approx((30 - 6.25) / 7 * 30, abs=0.01)
    assert page.inner_text("h1") == "$112 to $142 a month could be saved"
    assert "acme.marts.daily" in names(page)
    assert page.locator(".branch .name").all_text_contents() == ["users", "daily"]
    before, after = (bar.bounding_box()["width"] for bar in page.locator(".track i").all()[:2])
    assert after / before == pytest.approx(6.25 / 30, abs=0.01)
    assert page.locator("#views td").all_text_contents()[:2] == ["acme.crm.users", "id"]
    assert page.inner_text("#purges h3") == f"{HOSTILE} planned"
    assert "Jane Doe" not in page.content()


def test_hostile_text_stays_text(tmp_path, visit):
    findings = [Finding(table(f"{HOSTILE}{wave}"), "unused", wave, HOSTILE) for wave in (1, 2)]
    edges = [(findings[1].table, findings[0].table)]
    write_page(contents_of(findings, edges, [HOSTILE]), tmp_path / "page.html")
    page = visit(tmp_path / "page.html")
    assert page.locator("img").count() == 0
    assert names(page)[0] == f"acme.marts.{HOSTILE}1"
    assert page.locator("#candidates dd").first.text_content() == HOSTILE
    assert page.inner_text("#notes li") == HOSTILE


def test_ten_thousand_tables_sort_and_filter_in_a_small_document(tmp_path, visit):
    write_page(forest(10_000), tmp_path / "page.html")
    page = visit(tmp_path / "page.html")
    assert page.locator("*").count() < 3000
    assert names(page)[0] == "acme.marts.t9999"
    page.click("th >> text=Size")
    assert names(page)[:3] == ["acme.marts.t0", "acme.marts.t1", "acme.marts.t2"]
    page.click("th >> text=Size")
    page.click("#more")
    assert (len(names(page)), names(page)[0]) == (200, "acme.marts.t9999")
    page.fill("#filter", "NOBODY t777")
    assert page.inner_text("#count") == "11 of 10,000"


@pytest.mark.parametrize(("scheme", "is_dark"), [("light", False), ("dark", True)])
def test_fits_a_phone_in_either_scheme(tmp_path, visit, scheme, is_dark):
    write_page(forest(40), tmp_path / "page.html")
    page = visit(
        tmp_path / "page.html", color_scheme=scheme, viewport={"width": 360, "height": 700}
    )
    assert page.locator("html").evaluate("html => html.scrollWidth") == 360
    paper, ink = (
        int(
            page.locator("body")
            .evaluate(f"body => getComputedStyle(body).{side}")[4:]
            .split(",")[0]
        )
        for side in ("backgroundColor", "color")
    )
    assert (ink - paper if is_dark else paper - ink) > 200


def test_reader_gets_the_page_without_the_receipts(steward):
    furnish(steward)
    let_read(steward.sandbox)
    result = steward.run("report", "--html", "page.html", "--impersonate", READER)
    assert result.exit_code == 0
    assert "The purge receipts are left out" in (steward.folder / "page.html").read_text()


def test_failed_section_is_named_and_the_rest_is_written(steward):
    furnish(steward)
    (steward.folder / "rules.csv").unlink()
    assert steward.run("report", "--html", "page.html").exit_code == 1
    page = (steward.folder / "page.html").read_text()
    assert "Missing from this report: Views of acme.crm." in page
    assert "acme.marts.daily" in page


def test_unwritable_file_costs_no_query(steward):
    result = steward.run("report", "--html", "nowhere/page.html")
    assert (result.exit_code, steward.sandbox.requests()) == (2, [])
