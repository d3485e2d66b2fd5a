"""An input past its limit is refused in one line, and is never held whole."""

import tracemalloc

import pytest

from tests.harness.small_warehouse import furnish

PLAN = ("purge", "plan", "--tables", "acme.ga.events_*")


@pytest.mark.parametrize(
    ("huge_file", "arguments", "limit"),
    [
        ("steward.yaml", ("doctor",), "1 MiB"),
        ("rules.csv", ("views", "plan"), "10 MiB"),
        ("ids.txt", (*PLAN, "--ids", "ids.txt", "--column", "user"), "128 MiB"),
        ("meeting.csv", ("unused", "retire", "--from", "meeting.csv", "--yes"), "64 MiB"),
        (None, (*PLAN, "--where", "(" * 30_000 + "TRUE" + ")" * 30_000), "20 deep"),
        (None, (*PLAN, "--where", "user = 'a' OR " * 10**6 + "TRUE"), "65,536 characters"),
    ],
    ids=["configuration", "rules", "ids", "decisions", "deep condition", "long condition"],
)
def test_refusal_is_clear_and_small(steward, huge_file, arguments, limit):
    furnish(steward)
    if huge_file:
        with (steward.folder / huge_file).open("wb") as file:
            file.truncate(2 * 2**30)  # sparse, so it takes no disk
    tracemalloc.start()
    try:
        result = steward.run(*arguments)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (result.exit_code, result.stderr.count("\n")) == (2, 1)
    assert limit in result.stderr
    assert peak < 200 * 2**20


@pytest.mark.parametrize(
    ("start", "piece", "cause"),
    [
        ("", ",", "row 1 is longer than the limit"),
        ("😀", "a", "row 1 is longer than the limit"),
        ("", '"' + "\n" * 3 + "a" * 999 + '" ,', "row 1 is longer than the limit"),
        ("", "ab," * 10**5 + "\n", "row 1 has more than the limit of 16,384 cells"),
        ("", "," * 10**5 + "\n", "holds no identifier"),
    ],
    ids=["commas", "one line", "one row", "wide rows", "empty cells"],
)
def test_an_ids_file_within_its_size_is_not_blown_up(steward, start, piece, cause):
    furnish(steward)
    size = 16 * 2**20
    (steward.folder / "ids.txt").write_bytes((start + piece * (size // len(piece))).encode())
    tracemalloc.start()
    try:
        result = steward.run(*PLAN, "--ids", "ids.txt", "--column", "user")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (result.exit_code, cause in result.stderr) == (2, True)
    # Reading a file reserves its limit, of which only the file's own size is ever touched.
    assert peak < 128 * 2**20 + size // 2
