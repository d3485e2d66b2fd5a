"""Terraform, its providers and tflint: found or fetched, and run with no account."""

import hashlib
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.harness.steward import ROOT

TOOLS = ROOT / ".tools"
PACKAGES = (
    "terraform=1.15",
    "terraform-provider-archive=2.8",
    "terraform-provider-google=7.33",
    "tflint=0.62",
)


def unavailable(program):
    advice = (
        f"{program} is not on PATH. Install it, or install micromamba, with which these tests "
        "fetch their own tools from conda-forge."
    )
    if os.environ.get("CI", "").lower() in ("true", "1"):
        pytest.fail(advice, pytrace=False)
    pytest.skip(advice)


@dataclass(frozen=True)
class Tools:
    terraform: Path | str
    tflint: Path | str | None
    #: The providers, unless `init` is to download them.
    plugins: Path | None


def find_tools():
    if shutil.which("micromamba"):
        prefix = TOOLS / f"terraform-{hashlib.sha256(repr(PACKAGES).encode()).hexdigest()[:8]}"
        if not (prefix / "complete").exists():
            shutil.rmtree(prefix, ignore_errors=True)
            create = ["micromamba", "create", "--yes", "--quiet", "--prefix", prefix]
            succeed([*create, "--override-channels", "--channel", "conda-forge", *PACKAGES])
            (prefix / "complete").touch()
        return Tools(prefix / "bin/terraform", prefix / "bin/tflint", prefix / "plugins")
    terraform = shutil.which("terraform") or unavailable("Terraform")
    return Tools(terraform, shutil.which("tflint"), None)


def run(command, **options):
    return subprocess.run(command, capture_output=True, text=True, timeout=600, **options)


def succeed(command, **options):
    done = run(command, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


class Workspace:
    """A copy of what the module reads, so that no state or lock file lands in the repository."""

    def __init__(self, tools, root, refusing_port):
        self.tools = tools
        self.root = root
        self.module = root / "terraform"
        local = shutil.ignore_patterns("__pycache__", ".terraform", ".terraform.*", "*.tfstate*")
        for part in ("terraform", "functions", "shared/bq_steward"):
            shutil.copytree(ROOT / part, root / part, ignore=local)
        shutil.copy(ROOT / "steward.schema.json", root)
        self._online = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("GOOGLE_", "CLOUDSDK_", "GCLOUD_", "TF_"))
        } | {"CHECKPOINT_DISABLE": "1", "TFLINT_DISABLE_VERSION_CHECK": "1"}
        # Even with a token, the provider asks Google whose it is.
        self.offline = self._online | {
            "GOOGLE_OAUTH_ACCESS_TOKEN": "unused",
            "HTTPS_PROXY": f"http://127.0.0.1:{refusing_port}",
        }

    def init(self, folder):
        command = [self.tools.terraform, "init", "-input=false", "-no-color"]
        if self.tools.plugins:
            succeed([*command, f"-plugin-dir={self.tools.plugins}"], cwd=folder, env=self.offline)
        else:
            cache = TOOLS / "plugin-cache"
            cache.mkdir(parents=True, exist_ok=True)
            succeed(command, cwd=folder, env=self._online | {"TF_PLUGIN_CACHE_DIR": str(cache)})

    def environment(self, requirements):
        """A Python with just these requirements. Deployments share it, and so its bytecode."""
        folder = self.root / f"python-{hashlib.sha256(requirements.read_bytes()).hexdigest()[:8]}"
        uv = [sys.executable, "-m", "uv", "--quiet"]
        if not folder.exists():
            succeed([*uv, "venv", "--python", sys.executable, folder])
        succeed([*uv, "pip", "sync", "--strict", "--python", folder, requirements])
        return folder

    def terraform(self, folder, *arguments, check=True):
        command = [self.tools.terraform, arguments[0], "-no-color", *arguments[1:]]
        return (succeed if check else run)(command, cwd=folder, env=self.offline)
