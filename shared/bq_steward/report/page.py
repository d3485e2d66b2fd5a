"""Rendering the page. Jinja escapes every value, and the page's policy lets it load nothing."""

import base64
import hashlib
import os
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup

from bq_steward import __version__, erasure
from bq_steward._status.health import moment
from bq_steward.pricing import TITLES
from bq_steward.purge import phrases
from bq_steward.report import _retirements, branches
from bq_steward.report._bill import bill_of
from bq_steward.report._candidates import packed
from bq_steward.report._rounding import in_cents
from bq_steward.report._steps import Step, next_steps
from bq_steward.report.contents import Contents
from bq_steward.report.savings import estimate_savings, total_savings
from bq_steward.runtime.config.model import Config
from bq_steward.runtime.errors import InputError
from bq_steward.runtime.text_files import writing_to
from bq_steward.runtime.wording import and_more, counted, money, size, some

#: In the page's order. Each has a template of its name.
_SECTIONS = {
    "savings": "Savings",
    "status": "Health of the jobs",
    "retirements": "Retirements",
    "unused": "Unused tables",
    "erasures": "Erasure requests",
    "purges": "Purge receipts",
    "views": "Personal data",
    "advice": "Advice",
    "pricing": "Pricing models",
    "notes": "What is assumed or left out",
}


def check_writable(path: Path) -> None:
    if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
        raise InputError(f"Cannot write {path}: name a file in a folder that you may write to.")


def write_page(contents: Contents, path: Path, further: Sequence[Contents] = ()) -> None:
    page = render_page(contents, further)
    with writing_to(path):
        path.write_text(page, encoding="utf-8", newline="")


def render_page(contents: Contents, further: Sequence[Contents] = ()) -> str:
    """`further` has the other locations of the warehouse."""
    parts = [contents, *further]
    configs = [part.config for part in parts]
    locations = [_location(part, number) for number, part in enumerate(parts)]
    steps = [(step, each) for each in locations for step in each.steps]
    script = _asset("candidates.js")
    return _template("page.html", contents).render(
        vars(contents),
        version=__version__,
        configs=configs,
        projects=[p for c in configs for p in (c.unused.projects if c.unused else [c.project])],
        savings=total_savings(parts),
        locations=locations,
        steps=sorted(steps, key=lambda pair: pair[0].rank),
        style=_asset("page.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


@dataclass(frozen=True)
class _Location:
    config: Config
    #: Ends each id, of which a page has only one.
    tag: str
    #: The title and the HTML of each section that has something to show, by its id.
    sections: dict[str, tuple[str, Markup]]
    steps: list[Step]
    #: What could not be read.
    missing: list[str]


def _location(contents: Contents, number: int) -> _Location:
    savings = estimate_savings(contents)
    had = savings.still_to_be_had if savings else None
    bill = bill_of(contents, had) if had else None
    scan = in_cents(contents.scan) if contents.scan else None
    contents = replace(contents, scan=scan)
    drawn, branch_count = branches.dead_branches(scan) if scan else ([], 0)
    tag = f"-{number + 1}" if number else ""
    values = vars(contents) | {
        "tag": tag,
        "savings": savings,
        "bill": bill,
        "coming": _retirements.grouped(_retirements.candidates(contents)),
        "decided": _retirements.grouped(_retirements.others(contents)),
        "stage_meanings": _retirements.MEANINGS,
        "branches": drawn,
        "branch_count": branch_count,
        "box": {"width": branches.BOX_WIDTH, "height": branches.BOX_HEIGHT},
        "candidates": packed(contents),
        "state_meanings": erasure.phrases.MEANINGS,
        "titles": TITLES,
    }
    sections = {
        name: (title, Markup(html))
        for name, title in _SECTIONS.items()
        if (html := _template(f"{name}.html", contents).render(values).strip())
    }
    missing = [*contents.failures, *contents.refused]
    if contents.overview and contents.overview.unseen:
        missing.append("some of the jobs' records")
    if scan and not scan.summary.complete:
        missing.append("some of the evidence on unused tables")
    return _Location(contents.config, tag, sections, next_steps(contents, bill), missing)


def _template(name: str, contents: Contents) -> Template:
    return _templates(contents.config.prices.currency).get_template(name)


@cache
def _templates(currency: str) -> Environment:
    templates = Environment(
        loader=PackageLoader("bq_steward.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(
        money=partial(money, currency=currency), size=size, counted=counted, clipped=_clipped
    )
    templates.filters.update(
        copy=phrases.copy, recovery=phrases.recovery, near_misses=phrases.near_misses
    )
    templates.filters.update(
        and_more=and_more,
        moment=moment,
        some=some,
        erased=phrases.erased,
        people=erasure.phrases.people,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    return templates


def _asset(name: str) -> Markup:
    return Markup((files("bq_steward.report") / "templates" / name).read_text(encoding="utf-8"))


def _clipped(text: str, width: int) -> str:
    """As much of `text` as fits `width` narrow characters. SVG cannot shorten text itself."""
    used = 0
    for index, character in enumerate(text):
        used += 2 if unicodedata.east_asian_width(character) in "WF" else 1
        if used > width:
            return text[: index - 1] + "…"
    return text
