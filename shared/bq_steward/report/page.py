"""Rendering the page. Jinja escapes every value, and the page's policy lets it load nothing."""

import base64
import hashlib
import os
import unicodedata
from collections.abc import Sequence
from functools import partial
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup

from bq_steward import __version__
from bq_steward._status.health import moment
from bq_steward.pricing import TITLES
from bq_steward.purge import phrases
from bq_steward.report import branches
from bq_steward.report.contents import Contents
from bq_steward.report.savings import DAYS_A_MONTH, estimate_savings, total_savings
from bq_steward.runtime.errors import InputError
from bq_steward.runtime.text_files import writing_to
from bq_steward.runtime.wording import and_more, counted, money, size
from bq_steward.unused import Finding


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
    script = _asset("candidates.js")
    return _template("page.html", contents).render(
        vars(contents),
        version=__version__,
        configs=configs,
        projects=[p for c in configs for p in (c.unused.projects if c.unused else [c.project])],
        savings=total_savings(parts),
        locations=[_location(part, number, not further) for number, part in enumerate(parts)],
        style=_asset("page.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _location(contents: Contents, number: int, alone: bool) -> Markup:
    drawn, branch_count = branches.dead_branches(contents.scan) if contents.scan else ([], 0)
    candidates = contents.scan.candidates if contents.scan else []
    held = [held for plan in contents.views or () for held in plan.held]
    html = _template("location.html", contents).render(
        vars(contents),
        alone=alone,
        tag=f"-{number + 1}" if number else "",  # ends each id, of which a page has only one
        savings=estimate_savings(contents),
        branches=drawn,
        branch_count=branch_count,
        box={"width": branches.BOX_WIDTH, "height": branches.BOX_HEIGHT},
        candidates=[_row(finding, contents.config.prices.currency) for finding in candidates],
        held=sorted(held, key=lambda each: not each.likely_pii),
        titles=TITLES,
        month=DAYS_A_MONTH,
    )
    return Markup(html)


def _template(name: str, contents: Contents) -> Template:
    currency = contents.config.prices.currency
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
    templates.filters.update(and_more=and_more, moment=moment)
    return templates.get_template(name)


def _asset(name: str) -> Markup:
    return Markup((files("bq_steward.report") / "templates" / name).read_text(encoding="utf-8"))


def _row(finding: Finding, currency: str) -> dict[str, object]:
    """A candidate for the page's script: what it sorts by, what it shows, and the evidence."""

    def cost(amount: float | None) -> str:
        return "" if amount is None else money(amount, currency)

    last_read = f"{finding.last_read:%Y-%m-%d}" if finding.last_read else ""
    evidence = {
        "Why": finding.reason,
        "Storage a month": cost(finding.storage_cost),
        "Building it a month": cost(finding.compute_cost),
        "Owner": finding.owned_by,
        "Written by": str(finding.writer or ""),
        "Last reader": finding.last_reader,
        "Ignored reads": ", ".join(map(str, finding.ignored_reads)),
    }
    table, verdict = str(finding.table), finding.verdict.replace("_", " ")
    stored = "" if finding.size_bytes is None else size(finding.size_bytes)
    owner, wave, monthly = finding.owner or "nobody", finding.wave, finding.monthly_cost
    return {
        "keys": [table, owner, verdict, wave, last_read, finding.size_bytes or 0, monthly or 0],
        "cells": [table, owner, verdict, wave, last_read or "none seen", stored, cost(monthly)],
        "evidence": [[label, value] for label, value in evidence.items() if value],
    }


def _clipped(text: str, width: int) -> str:
    """As much of `text` as fits `width` narrow characters. SVG cannot shorten text itself."""
    used = 0
    for index, character in enumerate(text):
        used += 2 if unicodedata.east_asian_width(character) in "WF" else 1
        if used > width:
            return text[: index - 1] + "…"
    return text
