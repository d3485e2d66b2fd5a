import os
import signal
import subprocess
import sys
import time

import pytest
import typer
from typer.testing import CliRunner

from bq_steward import __version__
from bq_steward.cli.app import app
from bq_steward.cli.terminal import Terminal
from tests.harness.small_warehouse import furnish

COMMAND = [sys.executable, "-m", "bq_steward"]


def leaves(group, path=()):
    for name, command in group.commands.items():
        yield from (
            leaves(command, (*path, name)) if hasattr(command, "commands") else [(*path, name)]
        )


@pytest.mark.parametrize("path", list(leaves(typer.main.get_command(app))), ids=" ".join)
def test_help_has_examples_and_json(path):
    text = CliRunner().invoke(app, [*path, "--help"]).stdout
    assert f"bq-steward {' '.join(path)}" in text.partition("Examples:")[2]
    assert "--json" in text


def test_version(steward):
    assert steward.run("--version").stdout == f"bq-steward {__version__}\n"


def test_shell_completes_a_command():
    words = {"_BQ_STEWARD_COMPLETE": "complete_bash", "COMP_WORDS": "bq-steward purge re"}
    environment = {**os.environ, **words, "COMP_CWORD": "2"}
    assert subprocess.check_output(COMMAND, env=environment, text=True).split() == ["restore"]


@pytest.mark.parametrize(
    "arguments",
    [("--config", "x.yaml", "--json", "doctor"), ("doctor", "--config", "x.yaml", "--json")],
)
def test_bad_configuration_is_one_line_and_one_document(steward, arguments):
    (steward.folder / "x.yaml").write_text("project: p\nveiws: []")
    result = steward.run(*arguments)
    message = 'x.yaml: unknown key "veiws". Did you mean "views"?'
    assert (result.exit_code, result.stderr, result.json) == (2, f"{message}\n", {"error": message})


def test_hostile_text_reaches_the_terminal_as_text(capsys):
    terminal = Terminal()
    hostile = "[bold]\x1b]0;x\x07:smile:\u202e\r"
    terminal.say(hostile)
    terminal.table(["Name"], [[hostile]])
    assert capsys.readouterr().out.count(r"[bold]\x1b]0;x\x07:smile:\u202e\r") == 2


def test_ctrl_c_says_how_to_resume_and_resuming_finishes(steward):
    furnish(steward)
    sandbox = steward.sandbox
    plan = ("purge", "plan", "--tables", "acme.ga.events_*", "--where", "user = '20240101'")
    request_id = steward.run(*plan, "--json").json["id"]
    apply = ["purge", "apply", request_id, "--max-percent", "100", "--yes"]
    sandbox.fault(body="DELETE FROM", delay_ms=600_000)
    # A child inherits an ignored SIGINT, which is how a shell starts a test run in the background.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen([*COMMAND, *apply], stderr=subprocess.PIPE, text=True) as process:
        while not list(sandbox.admin.list_tables("acme-ops.backup")) and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        said = process.communicate(timeout=60)[1]
    assert process.returncode == 1
    assert f"Resume with `bq-steward purge apply {request_id}`" in said
    assert "Traceback" not in said
    sandbox.clear_faults()
    assert steward.run(*apply, "--json").json["state"] == "done"


def test_help_and_completion_import_no_client_library():
    code = "import sys, bq_steward.cli.app; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"google.cloud.bigquery", "slack_sdk", "sqlglot", "networkx"}.intersection(loaded)


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("unused keep acme.crm.users --reason caf\udce9", "--reason"),
        ("purge plan --tables acme.ga.events_* --where TRUE --reference \udcff", "--reference"),
        ("purge plan --tables acme.ga.events_* --where user='\udcff'", "--where"),
        ("purge plan --where TRUE --tables acme.ga.events_* --tables acme.ga.\udcff", "--tables"),
        ("unused explain acme.crm.\udcff", "TABLE"),
        ("doctor --impersonate \udcff", "--impersonate"),
    ],
)
def test_argument_that_is_not_utf_8_is_refused(steward, arguments, named):
    furnish(steward)
    steward.sandbox.clear_requests()
    outcome = steward.run(*arguments.split(), "--json")
    assert (outcome.exit_code, steward.sandbox.requests()) == (2, [])
    assert outcome.json["error"].startswith(f"{named} has a byte that is not UTF-8")


@pytest.mark.parametrize("exists", [True, False])
def test_file_name_need_not_be_utf_8(steward, exists):
    furnish(steward)
    if exists:
        (steward.folder / "\udcff.txt").write_text("20240101\n")
    arguments = "purge plan --tables acme.ga.events_* --column user --ids \udcff.txt --json"
    assert steward.run(*arguments.split()).exit_code == (0 if exists else 2)


def test_letters_that_the_locale_lacks_are_shown_as_escapes(steward):
    furnish(steward)
    steward.sandbox.table("acme.crm.監査", {"id": "INT64"})
    keep = [*COMMAND, "unused", "keep", "acme.crm.監査", "--reason", "Audit"]
    shown = subprocess.check_output(keep, env={**os.environ, "PYTHONIOENCODING": "ascii"})
    assert shown == b"acme.crm.\\u76e3\\u67fb is kept.\n"
