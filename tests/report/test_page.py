"""What the page says, and to whom. test_layout.py has how it looks, and test_list.py its list."""

import re
from dataclasses import replace
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bq_steward.report._rounding import shares
from bq_steward.report.page import write_page
from bq_steward.unused._model.findings import Finding
from tests.harness.small_warehouse import furnish
from tests.report.company import ANN, BOB, CYD, HOSTILE
from tests.report.contents import contents_of, forest, table

pytestmark = pytest.mark.xdist_group("browser")


def amounts(page, selector):
    text = " ".join(page.locator(selector).all_text_contents())
    found = [Decimal(re.sub("[$,]", "", each)) for each in re.findall(r"-?\$[\d,]+\.\d\d", text)]
    assert found, selector
    return found


def rows(page, selector):
    cells = "rows => rows.map(row => [...row.cells].map(cell => cell.innerText.trim()))"
    return page.locator(f"{selector} tbody tr").evaluate_all(cells)


def test_one_figure_in_which_a_mart_that_is_unused_counts_once(company, visit):
    had = company.json["savings"]["still_to_be_had"]
    assert had == company.savings["still_to_be_had"]
    # Each mart is an hour of 100 slots a day, half of them on the baseline. Only `used` moves.
    assert had["routing"] == pytest.approx((50 * 0.06 - 0.0625) * 30, abs=0.01)
    assert had["retirement"] == pytest.approx(4 * 2.0034 + 6, abs=0.01)
    page = visit(company.page)
    assert page.inner_text("h1").split("\n") == [
        *("$100", "saved so far"),
        *(f"${had['total']:,.0f}", "a month still to be had"),
    ]
    assert rows(page, "#marts") == [
        ["acme.marts.used", "Enterprise", "On demand", f"${had['routing']:.2f}"],
        ["acme.marts.old", "Enterprise", "stays", "$0.00"],
    ]


def test_the_released_fields_stay_and_count_nothing_twice(steward):
    furnish(steward)
    savings = steward.run("report", "--html", "page.html", "--json").json["savings"]
    # An old TiB at $0.01 a GiB, and an hour of 500 slots at $0.06, which is $6.25 on demand.
    assert savings["retiring"] == pytest.approx(10.24 + 30, abs=0.01)
    assert savings["routing"] == pytest.approx((30 - 6.25) / 7 * 30, abs=0.01)
    assert savings["at_least"] == savings["at_most"] == savings["retiring"]


def test_rounded_parts_add_up(company, visit):
    page = visit(company.page)
    retiring, routing, capacity, storage = amounts(page, ".sums tbody td:last-child")
    [total] = amounts(page, ".sums tfoot td:last-child")
    assert retiring + routing + capacity + storage == total == sum(amounts(page, ".worth"))
    for parts in ("#coming .figure", "#candidates td:last-child", "#count", ".branches figcaption"):
        assert sum(amounts(page, parts)) == retiring, parts
    assert sum(amounts(page, ".waves")) == sum(amounts(page, ".branch .detail")) == retiring
    assert sum(amounts(page, "#candidates dd")) == retiring
    assert sum(amounts(page, "#advice .saving")) == capacity + storage
    today, routed, advised = amounts(page, ".chart .bar")
    assert (today - routed, routed - advised) == (routing, capacity)
    assert sum(amounts(page, ".legend")) == routed


@given(st.lists(st.floats(-1e6, 1e6), max_size=40))
def test_shares_add_up_and_none_moves_by_more_than_a_cent(values):
    parts = shares(values)
    assert round(sum(parts), 2) == round(sum(values), 2)
    assert parts == pytest.approx(values, abs=0.0100001, rel=0)


def test_what_is_not_drawn_of_a_branch_makes_up_its_sum(woods, visit):
    page = visit(woods)
    parts = amounts(page, ".branches .waves, .branches figure > p")
    assert [sum(parts)] == amounts(page, ".branches figcaption") == [sum(range(150))]


def test_each_step_has_its_owner_and_command_and_harm_comes_first(company, visit):
    page = visit(company.page)
    lines = "steps => steps.map(step => [...step.children].map(line => line.textContent))"
    steps = page.locator(".steps li").evaluate_all(lines)
    assert steps[0][0] == "urgent Erase the personal data of 1 request: DSR-3."
    assert steps[0][1].startswith("was due on")
    owners = {command.removeprefix("bq-steward "): owner for _, _, owner, command in steps}
    assert owners["unused retire --due"] == "Owner: growth"
    assert owners["unused scan --csv unused.csv"] == "Owner: growth, platform"
    [planner] = (owner for command, owner in owners.items() if command.startswith("purge apply"))
    assert "@" in planner
    others = {each["command"] for each in company.json["waiting"]}
    assert others <= {command for *_, command in steps}


def test_retirements_by_stage_and_owner(company, visit):
    page = visit(company.page)
    assert [(row[0].split(" The")[0], *row[1:3]) for row in rows(page, "#coming")] == [
        ("noticed", "growth", "1 table"),
        ("no notice", "growth", "2 tables"),
        ("no notice", "platform", "1 table"),
    ]
    [retired] = rows(page, "#decided")
    assert (retired[0].split()[0], retired[2]) == ("retired", "acme.marts.gone")


def test_a_privacy_officer_gets_requests_coverage_and_findings_but_no_person(company, visit):
    page = visit(company.page)
    assert [(row[0], row[1], row[5]) for row in rows(page, "#erasures")] == [
        ("DSR-3", "overdue", "without acme.web.signups"),
        ("DSR-2", "open", "without acme.web.signups"),
        ("DSR-1", "incomplete", "without acme.web.signups"),
    ]
    page.click("#erasures td a")
    assert "DSR-1 done" in page.inner_text("article:target")
    assert rows(page, "#sighted") == [
        ["acme.crm.tickets: body", "100% of values are email addresses", "hidden"]
    ]
    assert f"{HOSTILE} planned" in page.locator("#purges h3").all_text_contents()
    html = company.page.read_text(encoding="utf-8")
    assert [person for person in (ANN, BOB, CYD) if person in html] == []


def test_personal_data_that_a_view_shows_is_urgent(steward, visit):
    source = {"source": "acme.crm", "full": "acme.full", "restricted": "acme.safe"}
    (steward.folder / "rules.csv").write_text("table,column\nusers,email\n")
    steward.sandbox.table("acme.crm.users", {"email": "STRING", "note": "STRING"}, [{"note": ANN}])
    for scan_values, adopt in ((False, ["--adopt"]), (True, [])):
        steward.configure(views=[source | {"rules": "rules.csv", "scan_values": scan_values}])
        assert steward.run("views", "apply", "--yes", *adopt).exit_code == 0
    assert steward.run("report", "--html", "page.html").exit_code == 0
    page = visit(steward.folder / "page.html")
    assert "acme.crm show personal data in 1 column" in page.inner_text(".steps .urgent")
    assert rows(page, "#sighted")[0][2] == "shown"


def test_advice_has_its_cost_curve(company, visit):
    page = visit(company.page)
    curve = page.locator(".curve").first
    today, advised = (curve.locator(".bar", has_text=each) for each in ("today", "advised"))
    costs = [amounts(bar, "b")[0] for bar in (today, advised)]
    widths = [bar.locator("i").bounding_box()["width"] for bar in (today, advised)]
    assert widths[1] / widths[0] == pytest.approx(float(costs[1] / costs[0]), abs=0.01)
    assert float(costs[0] - costs[1]) == pytest.approx(50 * 23 * 0.06 * 30)


def test_the_page_samples_nothing_and_reads_the_job_history_once(company, visit):
    assert "views-sample" in company.earlier_steps
    assert "views-sample" not in company.steps
    by_savings = company.earlier_steps.count("pricing-history")
    assert company.steps.count("pricing-history") == by_savings > 0


def test_read_access_gives_the_same_figure_and_names_what_was_not_seen(company, visit):
    own, readers = visit(company.page), visit(company.readers_page)
    assert readers.inner_text("h1") == own.inner_text("#to-be-had")
    unseen = readers.inner_text("header .caution")
    assert "savings so far, retirements, purge receipts, erasure requests" in unseen
    assert "The purge receipts are left out" in readers.inner_text("#notes")
    assert {row[3] for row in rows(readers, "#candidates")} == {"not seen"}
    assert own.locator("header .caution").count() == 0


def test_hostile_text_stays_text(tmp_path, visit):
    findings = [Finding(table(f"{HOSTILE}{wave}"), "unused", wave, HOSTILE) for wave in (1, 2)]
    edges = [(findings[1].table, findings[0].table)]
    findings[0] = replace(findings[0], owner=HOSTILE, owner_source="config")
    write_page(contents_of(findings, edges, [HOSTILE]), tmp_path / "page.html")
    page = visit(tmp_path / "page.html")
    assert page.locator("img").count() == 0
    assert page.inner_text("#notes li") == HOSTILE
    page.locator("#coming tr", has_text=HOSTILE).locator("a").click()
    page.wait_for_selector("#count >> text=1 of 2")
    assert page.locator("#candidates summary").all_text_contents() == [f"acme.marts.{HOSTILE}1"]
    assert page.locator("#candidates dd").first.text_content() == HOSTILE


def test_a_mail_preview_without_scripts_has_the_figure_and_the_steps(tmp_path, visit):
    write_page(forest(5), tmp_path / "page.html")
    page = visit(tmp_path / "page.html", 375, java_script_enabled=False)
    text = page.inner_text("body")
    assert all(each in text for each in ("$10", "keep or retire 5 tables", "needs JavaScript"))
    assert "Download CSV" not in text


def test_failed_section_is_named_and_the_rest_is_written(steward):
    furnish(steward)
    (steward.folder / "rules.csv").unlink()
    assert steward.run("report", "--html", "page.html").exit_code == 1
    page = (steward.folder / "page.html").read_text()
    assert "Not seen: Views of acme.crm." in page
    assert "Missing from this report: Views of acme.crm." in page
    assert "acme.marts.daily" in page


def test_unwritable_file_costs_no_query(steward):
    result = steward.run("report", "--html", "nowhere/page.html")
    assert (result.exit_code, steward.sandbox.requests()) == (2, [])
