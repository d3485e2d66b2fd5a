"""What all commands share: their common options, confirmation, and errors as exit codes."""

import functools
import inspect
import logging
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bq_steward.cli.terminal import Terminal
from bq_steward.runtime.cloud import Cloud
from bq_steward.runtime.config.loading import load_config
from bq_steward.runtime.config.model import Config
from bq_steward.runtime.errors import EXPECTED, InputError, StewardError, describe
from bq_steward.runtime.logs import log_to

if TYPE_CHECKING:
    from bq_steward.cli._recording import Recording

ConfigOption = Annotated[
    list[Path] | None,
    typer.Option(
        "--config",
        metavar="FILE",
        help="The configuration. Default: BQ_STEWARD_CONFIG, then ./steward.yaml. "
        "`status` and `report` take several.",
    ),
]
ImpersonateOption = Annotated[
    str | None,
    typer.Option("--impersonate", metavar="SERVICE_ACCOUNT", help="Act as this service account."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
YesOption = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask for confirmation.")]


class Interrupted(StewardError):
    """Ctrl-C. Worker threads may still be waiting on a service, and are not waited for."""


@dataclass
class Invocation:
    terminal: Terminal
    config_path: Path | None
    impersonate: str | None
    #: What Ctrl-C tells the user. A command sets it before it changes anything.
    resume: str = "Run the same command to start again."
    #: The command's last word.
    name: str = ""
    #: Each --config. Most commands take the last.
    config_paths: tuple[Path, ...] = ()
    recording: "Recording | None" = None

    @functools.cached_property
    def cloud(self) -> Cloud:
        return self.connect(load_config(self.config_path))

    @functools.cached_property
    def clouds(self) -> dict[Path | None, Cloud]:
        """One for each --config."""
        configs: dict[Path | None, Config] = {}
        owners: dict[object, Path | None] = {}
        for path in {each.resolve(): each for each in self.config_paths}.values() or [None]:
            config = configs[path] = load_config(path)
            if (other := owners.setdefault((config.project, config.state_prefix), path)) != path:
                raise InputError(
                    f"{other} and {path} keep their state in the same datasets. "
                    "Give each a `state_prefix` of its own."
                )
        beside = tuple(configs.values())
        return {path: replace(self.connect(it), beside=beside) for path, it in configs.items()}

    def record(self, job: str, *subjects: object) -> "Recording":
        """From here on, this is a run of `job`, and leaves a record of how it ends."""
        from bq_steward.cli._recording import Recording

        causes = dict.fromkeys(map(str, subjects or [""]), "")
        self.recording = Recording(self.cloud, job, f"bq-steward {job} {self.name}", causes)
        return self.recording

    def connect(self, config: Config) -> Cloud:
        cloud = Cloud.connect(config, impersonate=self.impersonate)
        return replace(cloud, progress=self.terminal.progress)

    def confirm(self, question: str, yes: bool) -> None:
        """Return only if the user agrees, on a terminal or with --yes."""
        if yes:
            return
        if not sys.stdin.isatty():
            raise InputError("There is no terminal to confirm on: add --yes. Nothing was changed.")
        self.terminal.stop_progress()
        recording, self.recording = self.recording, None  # what is declined is no run
        if not typer.confirm(question, err=True):
            raise StewardError("Not confirmed. Nothing was changed.")
        self.recording = recording

    def finish(self, document: object, show: Callable[[], None], *, ok: bool = True) -> None:
        """Give the result, as JSON or for people. Work that is not `ok` exits 1."""
        recording, self.recording = self.recording, None
        if recording:
            recording.end(ok)
        if self.terminal.as_json:
            self.terminal.document(document)
        else:
            show()
        if not ok:
            raise typer.Exit(1)


def parse_day(text: str | None, flag: str) -> date | None:
    if text is None:
        return None
    try:
        return date.fromisoformat(text.strip())
    except ValueError:
        raise InputError(f'{flag} "{text[:40]}" is no date. Write YYYY-MM-DD.') from None


def command(
    app: typer.Typer, name: str, *examples: str
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Register a function whose first parameter is the `Invocation`, with the common options."""

    def register(function: Callable[..., None]) -> Callable[..., None]:
        def run(
            context: typer.Context,
            config: ConfigOption = None,
            impersonate: ImpersonateOption = None,
            as_json: JsonOption = False,
            **arguments: Any,
        ) -> None:
            before = context.find_root().params  # the same options, given before the command
            terminal = Terminal()
            terminal.as_json = as_json or before["as_json"]
            paths = tuple(map(Path, config or before["config"] or ()))
            invocation = Invocation(
                terminal,
                paths[-1] if paths else None,
                impersonate or before["impersonate"],
                name=name,
                config_paths=paths,
            )

            def work() -> None:
                _check_text(context, arguments | {"impersonate": invocation.impersonate})
                try:
                    function(invocation, **arguments)
                except BaseException as error:
                    if invocation.recording:
                        invocation.recording.fail(error)
                    raise

            _report_errors(invocation, work)

        own = list(inspect.signature(function).parameters.values())[1:]
        common = list(inspect.signature(run).parameters.values())[:-1]
        parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in own + common]
        run.__doc__ = function.__doc__
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in parameters}
        epilog = "\n".join(["\b", "Examples:", *(f"  bq-steward {each}" for each in examples)])
        app.command(name, epilog=epilog if examples else None)(run)
        return function

    return register


def _check_text(context: typer.Context, arguments: dict[str, Any]) -> None:
    """Python keeps an argument's stray byte as a surrogate, which nothing can store or send."""
    for parameter in context.command.params:
        value = arguments.get(parameter.name or "")
        texts = value if isinstance(value, list) else [value]
        if any(isinstance(text, str) and re.search("[\ud800-\udfff]", text) for text in texts):
            name = parameter.opts[0] if parameter.opts[0][0] == "-" else parameter.opts[0].upper()
            raise InputError(f"{name} has a byte that is not UTF-8. Set your terminal to UTF-8.")


def _report_errors(invocation: Invocation, work: Callable[[], None]) -> None:
    terminal = invocation.terminal
    log_to(terminal, logging.WARNING)
    try:
        try:
            work()
        except (KeyboardInterrupt, typer.Abort):
            raise Interrupted(f"Interrupted. {invocation.resume}") from None
        finally:
            terminal.stop_progress()
    except EXPECTED as error:
        terminal.note(describe(error), "red")
        if terminal.as_json:
            terminal.document({"error": describe(error)})
        if isinstance(error, Interrupted):
            raise
        raise typer.Exit(error.exit_code if isinstance(error, StewardError) else 1) from error
