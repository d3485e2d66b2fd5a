import pytest

from bq_steward.runtime.config.loading import load_config, parse_config
from bq_steward.runtime.errors import InputError

VIEWS = "views:\n- {source: a.crm, full: a.full, restricted: %s, rules: pii.csv}\n"
PURGE = "purge: {datasets: [a.events], backup_dataset: %s}\n"
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("projcet: p", 'unknown key "projcet". Did you mean "project"?'),
        ("project: p\nunused: {projects: [a], lookback: 3}", 'unused: unknown key "lookback". Did'),
        ("location: US", "project is missing."),
        ("project: p\nunused: {projects: acme}", "unused.projects: expected a list"),
        ("project: p\nunused: {projects: []}", "unused.projects must not be empty."),
        ("project: p\nunused: {projects: [a], roots: [d.t]}", 'roots[0]: "d.t" is not a table'),
        ("project: p`q", 'project: "p`q" is not a valid name.'),
        ("project: p\ntime_zone: Tokyo", '"Tokyo" is no IANA time zone'),
        ("project: p\n" + VIEWS % "a.full", "a.full is named as full and again as restricted."),
        *(
            (f"project: p\n{VIEWS % 'a.safe'}{PURGE % name}", f"{name} is also purge.backup_data")
            for name in ("a.crm", "a.full", "a.safe")
        ),
        (
            "project: p\n" + PURGE % "p.bq_steward_retired",
            "backup_dataset: p.bq_steward_retired is",
        ),
        (
            "project: a\nstate_prefix: s\n" + VIEWS % "a.s_purge",
            "a.s_purge is also a state dataset",
        ),
        ("project: p\nproject: q", 'line 2: the key "project" appears twice.'),
        ("project: p\n\tlocation: US", "line 2: it has a tab where YAML needs a plain space."),
        ("location: US\nproject:\u00a0p", "line 2: it has a non-breaking or full-width space"),
        ("project: 2024-13-45", "month must be in 1..12"),
        ("", "must hold keys and values"),
        ("[" * 5000, "nested deeper than the limit of 20"),
        (BOMB, "more values than the limit of 100,000"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_configuration_names_its_cause(text, message):
    with pytest.raises(InputError) as raised:
        parse_config(text)
    assert message in str(raised.value)
    assert "\n" not in str(raised.value)


def test_section_without_entries_is_off():
    assert parse_config("project: p\nunused:\n# projects: [a]\nviews:\n").unused is None


def test_flag_beats_environment_beats_working_folder(tmp_path, monkeypatch):
    for name in ("steward", "environment", "flag"):
        (tmp_path / f"{name}.yaml").write_text(f"project: {name}", encoding="utf-16")
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("BQ_STEWARD_CONFIG", raising=False)
    assert load_config().project == "steward"
    monkeypatch.setenv("BQ_STEWARD_CONFIG", "environment.yaml")
    assert load_config().project == "environment"
    assert load_config(tmp_path / "flag.yaml").project == "flag"


def test_paths_are_relative_to_the_file(tmp_path):
    (tmp_path / "steward.yaml").write_text("project: p")
    assert load_config(tmp_path / "steward.yaml").path("pii.csv") == tmp_path / "pii.csv"


def test_oversized_file_is_refused(tmp_path):
    (tmp_path / "steward.yaml").write_text("#" * (2**20 + 1))
    with pytest.raises(InputError, match="larger than the limit of 1 MiB"):
        load_config(tmp_path / "steward.yaml")
