"""Each `bq-steward` line of the how-tos, in its order, on the warehouse of `demo --rehearse`."""

import os
import re
import shlex
from contextlib import chdir
from pathlib import Path
from unittest import mock

import pytest
from typer.testing import CliRunner

from bq_steward.cli.app import app
from bq_steward.demo.pipelines import APPROVER, OFFICER
from bq_steward.demo.tour import start_tour
from tests.harness.markdown import code_blocks
from tests.harness.steward import ROOT

pytestmark = pytest.mark.xdist_group("how-to")

FOLDER = ROOT / "docs" / "how-to"
ASKING = ("unused notice", "unused retire", "unused restore", "views apply", "erasure withdraw")
ASKING += ("purge approve", "purge apply", "purge restore")


@pytest.fixture(scope="module")
def tour(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rehearsal")
    with mock.patch.dict(os.environ), chdir(folder), start_tour(folder) as running:
        yield running


def blocks(page, wanted):
    text = (FOLDER / f"{page}.md").read_text(encoding="utf-8")
    return [code for language, code in code_blocks(text) if language == wanted]


def follow(page, *, before=(), who=lambda line: "", exits=()):
    """What each line printed. `before` has what the reader does ahead of a line, and `exits` the
    statuses that are not 0, for each time that the line comes."""
    said, plan, before, exits = {}, None, dict(before), dict(exits)
    for line in re.findall(r"^bq-steward (.*)", "".join(blocks(page, "sh")), re.M):
        if steps := before.get(line):
            steps.pop(0)()
        words = [plan if word == "ID" else word for word in shlex.split(line)]
        words += ["--yes"] * line.startswith(ASKING)
        result = CliRunner().invoke(
            app, words, env={"BQ_STEWARD_IMPERSONATE": who(line)}, catch_exceptions=False
        )
        status = exits[line].pop(0) if line in exits else 0
        assert result.exit_code == status, f"{line}\n{result.output}"
        said[line] = " ".join(result.output.split())
        if line.endswith("plan") and (found := re.search(r"\d{8}_[0-9a-f]{8}", result.output)):
            plan = found[0]
    assert not any([*before.values(), *exits.values()]), "the page has lost a line"
    return said


def test_every_page_is_followed():
    pages = {page.stem.replace("-", "_") for page in FOLDER.glob("*.md")}
    assert {f"test_{page}" for page in pages} <= set(globals())


def test_first_look(tour, tmp_path, monkeypatch):
    monkeypatch.delenv("BQ_STEWARD_CONFIG")
    monkeypatch.chdir(tmp_path)
    said = follow("first-look")
    assert "acme.marts.ab_results" in said["unused scan"]
    assert "ab_results" in Path("report.html").read_text(encoding="utf-8")


def test_review_columns(tour):
    def add_rules():
        with Path("pii.csv").open("a", encoding="utf-8") as rules:
            rules.write(*blocks("review-columns", "csv"))

    said = follow("review-columns", before={"views apply": [add_rules]})
    assert "signup_channel" in said["views plan"]
    assert "body" in Path("found.csv").read_text(encoding="utf-8")
    shown = tour.look_at_customers()[-1].row
    assert ("signup_channel" in shown, "date_of_birth" in shown) == (True, False)


def test_erase(tour):
    def theirs():
        return tour.sandbox.rows("SELECT 1 FROM acme.shop.spend WHERE customer_id = 'u0007'")

    Path("people.csv").write_text(*blocks("erase", "csv"), encoding="utf-8")
    between = []
    follow(
        "erase",
        before={"purge restore ID": [lambda: between.append(theirs())]},
        who=lambda line: APPROVER if "approve" in line else OFFICER,
    )
    assert (between, len(theirs())) == ([[]], 1)
    assert APPROVER in Path("certificate.html").read_text(encoding="utf-8")


def test_failed_job(tour):
    rules = Path("pii.csv")
    sound = rules.read_text(encoding="utf-8")
    rules.write_text(sound + "customers,plan,maybe\n", encoding="utf-8")

    def run_function():
        tour.sandbox.tick(tour.cloud.config.topic("view-sync"))
        tour.sandbox.settle()

    def mend():
        rules.write_text(sound, encoding="utf-8")
        run_function()

    said = follow(
        "failed-job",
        before={"status": [run_function, mend]},
        exits={"status": [1, 0], "doctor": [1]},
    )
    assert "maybe" in said["doctor"]


def test_deploy(tour):
    assert "unused" in follow("deploy")["status"]


def test_upgrade(tour):
    assert "running" not in follow("upgrade")["purge list"]


def test_cut_the_bill(tour):
    said = follow("cut-the-bill")
    assert "baseline 100" in said["pricing advise"]
    assert "acme-standard" in said["pricing route acme.marts.funnel"]
    assert Path("savings.csv").exists()


def test_clean_up(tour):
    def marts():
        return {each.table_id for each in tour.sandbox.admin.list_tables("acme.marts")}

    before = marts()
    follow("clean-up", before={"unused status": [lambda: tour.later(15)]})
    assert before - marts() == {
        f"beacon_{each}" for each in ("summary", "by_device", "weekly", "daily")
    }
