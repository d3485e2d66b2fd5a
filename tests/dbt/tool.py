"""Unmodified dbt, in an environment of its own, on a copy of the project beside this file."""

import fcntl
import hashlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import yaml

from bq_sandbox.world import patched
from tests.harness.steward import ROOT
from tests.terraform.tools import TOOLS, succeed

HERE = Path(__file__).parent
PINS = ROOT / "requirements/dbt.txt"


def install():
    """The Python of dbt's environment, which is made once for each set of pins."""
    digest = hashlib.sha256(PINS.read_bytes() + sys.version.encode()).hexdigest()[:8]
    prefix = TOOLS / f"dbt-{digest}"
    python = prefix / "bin/python"
    TOOLS.mkdir(exist_ok=True)
    with (TOOLS / "dbt.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / "complete").exists():
            succeed([sys.executable, "-m", "venv", "--clear", "--without-pip", prefix])
            pip = [sys.executable, "-m", "pip", "--python", python, "install", "--quiet"]
            succeed([*pip, "--no-compile", "--no-deps", "--requirement", PINS])
            (prefix / "complete").touch()
    return python


class Dbt:
    def __init__(self, sandbox_url, folder):
        self.folder = Path(shutil.copytree(HERE / "project", folder))
        self.manifest = self.folder / "target/manifest.json"
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("DBT_", "GOOGLE_"))}
        offline = {"DO_NOT_TRACK": "1", "NO_GCE_CHECK": "true", "NO_PROXY": "127.0.0.1"}
        self._process = subprocess.Popen(
            [install(), "-I", HERE / "invoke.py"],
            cwd=self.folder,
            env=inherited | offline | {"BQ_STEWARD_SANDBOX": sandbox_url},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def run(self, *arguments):
        """Run a command that must succeed. Returns each node's `status` and `message`."""
        print(json.dumps([*arguments, "--quiet"]), file=self._process.stdin, flush=True)
        reply = json.loads(self._process.stdout.readline())
        assert reply["success"], json.dumps(reply, indent=1)
        return reply["nodes"]

    def merge_settings(self, text):
        """Merge YAML into dbt_project.yml, as a user would paste it."""
        path = self.folder / "dbt_project.yml"
        merged = patched(yaml.safe_load(path.read_text()), yaml.safe_load(text))
        path.write_text(yaml.safe_dump(merged))

    def close(self):
        self._process.stdin.close()
        self._process.stdout.close()
        self._process.wait()
