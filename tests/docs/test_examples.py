import re
import shlex

import pytest
import yaml
from typer.testing import CliRunner

from bq_steward.cli.app import app
from bq_steward.runtime.config.loading import parse_config
from bq_steward.runtime.config.model import Config
from tests.docs.reference import generated
from tests.harness.markdown import PAGES, code_blocks

TEXTS = {page: page.read_text(encoding="utf-8") for page in PAGES}
BLOCKS = [(page.name, *block) for page, text in TEXTS.items() for block in code_blocks(text)]
CONFIGURATIONS = [
    pytest.param(code, id=name)
    for name, language, code in BLOCKS
    if language == "yaml" and yaml.safe_load(code).keys() & Config.model_fields.keys()
]
COMMANDS = sorted(
    {
        command
        for _, language, code in BLOCKS
        if language == "sh"
        for command in re.findall(r"^bq-steward ([^|>\n]*)", code.replace("\\\n", ""), re.M)
    }
)


@pytest.mark.parametrize("code", CONFIGURATIONS)
def test_configuration_example_is_valid(code):
    given = yaml.safe_load(code)
    config = parse_config(code if "project" in given else f"project: acme-ops\n{code}")
    assert given.keys() <= config.model_fields_set


@pytest.mark.parametrize("command", COMMANDS)
def test_command_example_has_only_real_commands_and_flags(command):
    result = CliRunner().invoke(app, [*shlex.split(command, comments=True), "--help"])
    assert result.exit_code == 0, result.output


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", TEXTS[page]):
        target = (page.parent / path).resolve() if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8").lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


def test_reference_is_current():
    texts = generated().items()
    stale = [path.name for path, text in texts if path.read_text(encoding="utf-8") != text]
    assert stale == [], "Run: make docs"
