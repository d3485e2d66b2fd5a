"""The examples in the README and the docs."""

import re
import textwrap

from tests.harness.steward import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def code_blocks(text):
    """The language and the code of each fenced block."""
    found = re.findall(r"^ *```(\w*)\n(.*?)^ *```", text, re.M | re.S)
    return [(language, textwrap.dedent(code)) for language, code in found]
