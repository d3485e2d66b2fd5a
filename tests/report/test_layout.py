"""On a phone, a tablet and a desk, on paper, in the dark and by keyboard."""

import io
import re
import unicodedata

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect
from pypdf import PdfReader

from tests.report.company import LONG

pytestmark = pytest.mark.xdist_group("browser")

everywhere = pytest.mark.parametrize("width", [375, 700, 1280, "print"])

#: Each text that lies outside the page, or outside a box that would clip or scroll it.
_CUT_OFF = """() => {
  const found = [], walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    const node = walker.currentNode, range = document.createRange();
    if (!node.data.trim() || !node.parentElement.checkVisibility()) continue;
    range.selectNode(node);
    const { left, right } = range.getBoundingClientRect();
    for (let box = node.parentElement; box; box = box.parentElement) {
      const clips = getComputedStyle(box).overflowX !== "visible";
      if (box !== document.documentElement && !clips) continue;
      const edge = box.getBoundingClientRect();
      if (right > left && (left < edge.left - 1 || right > edge.right + 1)) found.push(node.data);
    }
  }
  return found;
}"""


def unfolded(page):
    page.locator("details").evaluate_all("all => all.forEach(each => each.open = true)")
    return page


def shown(page, selector):
    return page.locator(selector).filter(visible=True)


@everywhere
def test_the_first_screen_has_the_amount_and_the_next_step_in_plain_words(company, visit, width):
    page = visit(company.page, width)
    for selector in ("#saved", "#to-be-had", ".steps .what", ".steps .who", ".steps code"):
        box = page.locator(selector).first.bounding_box()
        assert box["y"] + box["height"] < 667, selector
    lead = " ".join(page.locator("header, .steps .what").all_text_contents())
    assert not re.search(r"\b(wave|mart|slot|PII)s?\b| to \$", lead, re.IGNORECASE)
    prose = page.inner_text("main")
    for word in ("wave", "mart", "slot", "baseline"):
        first = re.search(rf"(?<![.\w`]){word}s?(?![\w@`])(.{{4}})", prose, re.IGNORECASE)
        assert first[1] == " is ", word


@everywhere
def test_nothing_is_cut_off_or_left_out(company, woods, visit, width):
    for path in (company.page, woods):
        page = unfolded(visit(path, width))
        assert page.evaluate(_CUT_OFF) == []
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        cells = page.locator("td:not(:empty)")
        assert cells.evaluate_all("all => all.every(each => each.checkVisibility())")
        for figure in page.locator(".branches figure").all():
            assert shown(figure, "text=Wave 1").count() == 1


@everywhere
def test_evidence_lone_branches_marts_and_recounts_can_be_read(company, visit, width):
    page = visit(company.page, width)
    row = page.locator("#candidates tr", has=page.locator("summary", has_text="staging.clicks"))
    if width != "print":
        row.locator("summary").click()
    why = shown(row, "dd").first
    assert why.inner_text().endswith(f"to feed acme.marts.{LONG}, which nobody uses.")
    assert why.bounding_box()["width"] > 250

    lone = page.locator(".branches figure", has_text="acme.marts.lone")
    assert "events" in lone.inner_text().split("built from acme.raw.")[-1].split()
    assert shown(lone, "g.unused, dd.unused").count() == 1

    mart = page.locator("#marts tr", has_text="acme.marts.used")
    assert shown(mart, "td").all_inner_texts()[1:] == ["Enterprise", "On demand", "$88.12"]
    receipt = page.locator("#purges article", has_text="DSR-1")
    assert shown(receipt, "text=No matching row in 1 table").count() == 1


def printed(page):
    """The text on paper, without its spaces."""
    sheets = PdfReader(io.BytesIO(page.pdf(format="A4"))).pages
    return squeezed("".join(sheet.extract_text() for sheet in sheets))


def squeezed(text):
    return "".join(unicodedata.normalize("NFKC", text).split())


def test_a_print_holds_every_candidate_with_its_evidence(woods, visit):
    page = visit(woods)
    paper = printed(page)
    assert paper.count("Nobody.") == 150
    assert all(text in paper for text in ("acme.marts.t0", "Wave1", "Madebybq-steward"))
    expect(page.locator("#candidates summary")).to_have_count(100)
    assert page.locator("details[open]").count() == 0


def test_a_print_holds_each_word_of_the_screen(company, visit):
    page = visit(company.page, 700)
    paper = printed(page)
    page.locator("nav, .controls, .actions, thead").evaluate_all("a => a.map(e => e.remove())")
    words = set(unfolded(page).inner_text("body").split())
    assert len(words) > 300
    assert [word for word in words if squeezed(word) not in paper] == []


@pytest.mark.parametrize(
    ("width", "scheme"),
    [
        (375, "light"),
        (375, "dark"),
        (700, "light"),
        (1280, "light"),
        (1280, "dark"),
        ("print", "dark"),
    ],
)
def test_axe_finds_nothing(company, visit, width, scheme):
    page = unfolded(visit(company.page, width, color_scheme=scheme))
    results = Axe().run(page, options={"resultTypes": ["violations"], "preload": False})
    assert results.violations_count == 0, results.generate_report()
    ink = page.locator("body").evaluate("body => getComputedStyle(body).color")
    assert (int(re.search(r"\d+", ink)[0]) > 200) == (scheme == "dark" and width != "print")


def test_the_keyboard_reaches_every_control_and_shows_where_it_is(company, visit):
    page = visit(company.page)
    controls = shown(page, "a, button, input, select, summary").count()
    mark = """() => {
      document.activeElement.dataset.reached = "";
      return getComputedStyle(document.activeElement).outlineStyle;
    }"""
    for _ in range(controls):
        page.keyboard.press("Tab")
        assert page.evaluate(mark) == "solid"
    assert page.locator("[data-reached]").count() == controls
    page.press("#candidates th >> text=Table", "Enter")
    page.press("#candidates summary >> nth=0", "Enter")
    assert page.inner_text("#candidates details[open] summary") == "acme.marts.lone"
