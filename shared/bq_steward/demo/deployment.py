"""The functions on loopback, each under functions-framework, and their push subscriptions."""

import json
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from bq_sandbox.remote import Remote
from bq_steward.runtime.config.model import Config
from bq_steward.runtime.errors import StewardError

FUNCTIONS = ("lineage-scan", "usage-report", "view-sync", "shard-purge-worker", "pricing-router")
_START_SECONDS = 90


@dataclass(frozen=True)
class Function:
    name: str
    port: int
    process: subprocess.Popen[bytes]
    log: Path

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def wait(self) -> None:
        """Until it listens."""
        deadline = time.monotonic() + _START_SECONDS
        while not _listens(self.port):
            if self.process.poll() is not None or time.monotonic() > deadline:
                output = self.log.read_text(errors="replace")[-2000:]
                raise StewardError(f"The function {self.name} did not start:\n{output}")
            time.sleep(0.05)

    def failure(self) -> str | None:
        """The first error in its log."""
        lines = self.log.read_text(errors="replace").splitlines()
        errors = (json.loads(line)["message"] for line in lines if '"severity": "ERROR"' in line)
        return next(errors, None)


@contextmanager
def serve_functions(folder: Path, names: Sequence[str] = FUNCTIONS) -> Iterator[list[Function]]:
    """Start the functions, without waiting for them. Their logs go to `folder`."""
    folder.mkdir(exist_ok=True)
    with ExitStack() as stack:
        functions = []
        for name, port in zip(names, _free_ports(len(names)), strict=True):
            command = [sys.executable, "-m", "functions_framework", "--target", "main"]
            command += ["--source", str(_source(name)), "--host", "127.0.0.1", "--port", str(port)]
            log = folder / f"{name}.log"
            process = subprocess.Popen(
                command,
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=stack.enter_context(log.open("wb")),
                stderr=subprocess.STDOUT,
            )
            stack.callback(process.wait)
            functions.append(Function(name, port, process, log))
        for function in functions:  # registered last, so all are told before any is waited for
            stack.callback(function.process.terminate)
        yield functions


def subscribe(sandbox: Remote, config: Config, functions: list[Function]) -> None:
    """Wait until each function listens, and connect its topic to it."""
    for function in functions:
        function.wait()
        sandbox.subscribe(config.topic(function.name), function.url)


def _source(name: str) -> Path:
    """A wheel carries the entry points inside this package; a checkout has them at its top."""
    here = Path(__file__).parent
    packaged = here / "functions"
    return (packaged if packaged.is_dir() else here.parents[2] / "functions") / name / "main.py"


def _free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [each.getsockname()[1] for each in sockets]


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
