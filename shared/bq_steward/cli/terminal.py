"""What a command shows: its result on standard output, and everything else on standard error."""

import json
import logging
import re
import sys
from collections.abc import Iterable, Sequence

from pydantic_core import to_jsonable_python
from rich import box
from rich.console import Console, JustifyMethod, RenderableType
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn
from rich.table import Table
from rich.text import Text

from bq_steward.runtime.names import DatasetName, TableName

# Control characters and text-direction overrides, which a name could use to rewrite the screen,
# and a file name's stray bytes, which cannot be printed.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\\ud800-\\udfff]")


def text(value: object, style: str = "") -> Text:
    """`value` as literal text: no markup and no control character has any effect."""
    if isinstance(value, Text):
        return value
    return Text(_UNSAFE.sub(lambda c: ascii(c[0])[1:-1], str(value)), style)


class Terminal(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._out = Console(markup=False, highlight=False, emoji=False)
        self._err = Console(markup=False, highlight=False, emoji=False, stderr=True)
        self._bars = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            MofNCompleteColumn(),
            console=self._err,
            transient=True,
            redirect_stdout=False,
        )
        self._tasks: dict[str, TaskID] = {}
        #: With --json, standard output is the document's alone.
        self.as_json = False

    def say(self, value: object = "", style: str = "") -> None:
        """A line of the result. It is never broken, so that names and SQL can be copied."""
        self.stop_progress()
        self._result.print(text(value, style), soft_wrap=True)

    def paragraph(self, value: object, indent: int, style: str = "", label: object = "") -> None:
        """Prose, wrapped to the terminal and indented. `label` stands in the first indent."""
        for line in text(value, style).wrap(self._result, self._result.width - indent):
            line.rstrip()
            self.say(text(label) + Text(" " * (indent - len(text(label)))) + line)
            label = ""

    def show(self, renderable: RenderableType) -> None:
        self.stop_progress()
        self._result.print(renderable)

    def table(
        self, headers: Sequence[str], rows: Iterable[Sequence[object]], right: Sequence[str] = ()
    ) -> None:
        """A table that fits the terminal. The columns in `right` hold figures."""
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        for header in headers:
            figure = header in right
            justify: JustifyMethod = "right" if figure else "left"
            table.add_column(header, justify=justify, no_wrap=figure, overflow="fold")
        for row in rows:
            table.add_row(*map(text, row))
        self.show(table)

    def note(self, value: object, style: str = "") -> None:
        self._err.print(text(value, style), soft_wrap=True)

    def document(self, value: object) -> None:
        self.stop_progress()
        json.dump(_jsonable(value), sys.stdout, indent=2)
        sys.stdout.write("\n")

    def progress(self, task: str, done: int, total: int | None) -> None:
        if not self._err.is_terminal:
            return
        if task not in self._tasks:
            self._bars.start()
            self._tasks[task] = self._bars.add_task(text(task).plain, total=total)
        self._bars.update(self._tasks[task], completed=done, total=total)

    def stop_progress(self) -> None:
        if self._tasks:
            self._bars.stop()
            while self._tasks:
                self._bars.remove_task(self._tasks.popitem()[1])

    def emit(self, record: logging.LogRecord) -> None:
        self.note(f"{record.levelname.capitalize()}: {record.getMessage()}", "yellow")

    @property
    def _result(self) -> Console:
        return self._err if self.as_json else self._out


def _jsonable(value: object) -> object:
    """Plain JSON values. Names become their text, where pydantic would spell out their fields."""
    if isinstance(value, TableName | DatasetName):
        return str(value)
    if isinstance(value, dict):
        return {str(key): _jsonable(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_jsonable(each) for each in value]
    if fields := getattr(value, "__dataclass_fields__", None):
        return {name: _jsonable(getattr(value, name)) for name in fields}
    return to_jsonable_python(value)
