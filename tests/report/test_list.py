"""The list of candidates: filtering it, and handing it on."""

import csv

import pytest
from playwright.sync_api import expect

from bq_steward.report.page import write_page
from bq_steward.unused import tables_to_keep
from bq_steward.unused._model.findings import Finding
from tests.report.company import LONG
from tests.report.contents import contents_of, estate, table

pytestmark = pytest.mark.xdist_group("browser")

on_screens = pytest.mark.parametrize("width", [375, 700, 1280])
MARTS = ["acme.marts.old", "acme.marts.lone", f"acme.marts.{LONG}"]


def names(page):
    return page.locator("#candidates summary")


def download(page):
    with page.expect_download() as started:
        page.click("#csv")
    with started.value.path().open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@on_screens
def test_a_dataset_gives_its_tables_with_a_subtotal_a_csv_and_a_link(company, visit, width):
    page = visit(company.page, width)
    # The reason of staging.clicks names a table in `marts`.
    page.fill("#filter", "MARTS")
    expect(names(page)).to_have_text(MARTS)
    page.fill("#filter", "")
    page.select_option("#dataset", "acme.marts")
    expect(names(page)).to_have_text(MARTS)
    subtotal = "3 of 4 tables · 300.0 GiB · $12.01 a month, for dataset acme.marts"
    assert page.inner_text("#count") == subtotal
    rows = download(page)
    assert [(row["table"], row["owner"]) for row in rows] == [(name, "growth") for name in MARTS]
    assert sum(float(row["monthly_cost"]) for row in rows) == pytest.approx(12.01)

    link = page.locator("#link").evaluate("link => link.hash")
    assert page.url.endswith(link)
    for medium in (width, "print"):
        theirs = visit(company.page, medium, link)
        expect(names(theirs)).to_have_text(MARTS)
        assert theirs.inner_text("#count") == subtotal
        if medium != "print":
            expect(theirs.locator("#count")).to_be_in_viewport()


@on_screens
def test_after_back_the_controls_and_the_list_agree(company, visit, width):
    page = visit(company.page, width)

    def shows(search, owner, count):
        expect(page.locator("#filter")).to_have_value(search)
        expect(page.locator("#owner")).to_have_value(owner)
        expect(names(page)).to_have_count(count)

    page.click("#coming tr:has-text('platform') a")
    shows("", "platform", 1)
    page.go_back()
    shows("", "", 4)
    page.fill("#filter", "lone")
    page.click("nav >> text=Advice")
    shows("lone", "", 1)
    page.goto("about:blank")
    for _ in range(2):
        page.go_back()
        shows("lone", "", 1)
    page.reload()
    shows("lone", "", 1)


def test_a_link_to_an_owner_without_tables_shows_nobody_elses(company, visit):
    page = visit(company.page, fragment="#owner=finance")
    assert page.inner_text("#count") == "0 of 4 tables · 0 B, for owner finance"


def test_the_csv_holds_no_formula_and_comes_back_as_decisions(tmp_path, visit):
    reason, owner = 'Nobody has read it in 9 days, "they" say.\nTwice.', "=HYPERLINK(1)"
    finding = Finding(table("売上"), "likely_unused", 1, reason, owner=owner, owner_source="config")
    write_page(contents_of([finding]), tmp_path / "page.html")
    [row] = download(visit(tmp_path / "page.html"))
    assert (row["reason"], row["owner"], row["monthly_cost"]) == (reason, f"'{owner}", "")
    with (tmp_path / "back.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([row, (row | {"decision": "keep: audit"}).values()])
    [wish] = tables_to_keep(tmp_path / "back.csv")
    assert (wish.table, wish.reason) == (finding.table, "audit")


def test_ten_thousand_tables_are_a_small_page_that_sorts_and_filters(tmp_path, visit):
    contents = estate(10_000)
    write_page(contents, tmp_path / "page.html")
    assert (tmp_path / "page.html").stat().st_size < 3_000_000
    page, found = visit(tmp_path / "page.html"), contents.scan.candidates
    assert page.locator("*").count() < 5000
    assert names(page).first.inner_text() == str(found[0].table)
    page.click("th >> text=Size")
    page.click("th >> text=Size")
    page.click("#more")
    smallest = sorted(found, key=lambda each: each.size_bytes)[:200]
    assert names(page).all_text_contents() == [str(each.table) for each in smallest]
    reasons = page.locator("#candidates dd:first-of-type").all_text_contents()
    assert reasons == [each.reason for each in smallest]
    page.select_option("#owner", "team-7")
    assert len(download(page)) == sum(each.owner == "team-7" for each in found) > 100
