"""Chromium: found or fetched, and run with no network. Fetching needs no root."""

import os
import platform
import shutil
import sys
import sysconfig
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.terraform.tools import TOOLS, succeed

NAMES = ("chromium", "chromium-browser", "google-chrome")
PACKAGES = ("chromium-headless-shell", "chromium-common", "fonts-dejavu-core")
_NO_NETWORK = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]


@contextmanager
def launched():
    options = find_chromium()
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(args=_NO_NETWORK, **options)


def find_chromium():
    """The options with which Playwright launches it."""
    if program := os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, NAMES)), None):
        return {"executable_path": shutil.which(program) or program}
    if shutil.which("apt-get") and platform.freedesktop_os_release()["ID"] == "debian":
        return from_debian(TOOLS / "chromium")
    succeed([sys.executable, "-m", "playwright", "install", "--only-shell", "chromium"])
    return {}


def from_debian(prefix):
    """Debian's build, with the libraries that this machine lacks, unpacked in `prefix`."""
    if not (prefix / "complete").exists():
        shutil.rmtree(prefix, ignore_errors=True)
        work = prefix / "apt"
        for folder in ("lists", "archives"):
            (work / folder / "partial").mkdir(parents=True)
        settings = (f"Dir::State::lists={work}/lists", f"Dir::Cache={work}", "Debug::NoLocking=1")
        apt = ["apt-get", "--quiet", "--yes", *(f"--option={each}" for each in settings)]
        succeed([*apt, "update"])
        only = ("--download-only", "--reinstall", "--no-install-recommends")
        succeed([*apt, "install", *only, *PACKAGES])
        for package in work.glob("archives/*.deb"):
            succeed(["dpkg-deb", "--extract", package, prefix])
        shutil.rmtree(work)
        (prefix / "fonts.conf").write_text(
            '<fontconfig><dir prefix="relative">usr/share/fonts</dir>'
            '<cachedir prefix="xdg">fontconfig</cachedir>'
            "<alias><family>monospace</family><prefer><family>DejaVu Sans Mono</family></prefer>"
            "</alias></fontconfig>"
        )
        (prefix / "complete").touch()
    own = Path("lib", sysconfig.get_config_var("MULTIARCH"))
    libraries = (prefix / own, prefix / "usr" / own, prefix / "usr" / own / "pulseaudio")
    environment = {
        "LD_LIBRARY_PATH": os.pathsep.join(map(str, libraries)),
        "FONTCONFIG_FILE": str(prefix / "fonts.conf"),
    }
    program = prefix / "usr/lib/chromium/chromium-headless-shell"
    return {"executable_path": program, "env": os.environ | environment}
