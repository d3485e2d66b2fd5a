import pytest

from bq_steward.runtime.config.loading import load_config
from tests.harness.small_warehouse import BUILDER, READER, furnish, let_read

ENTRY = {"timestamp": "2026-01-02T00:00:00Z", "protoPayload": {"metadata": {"tableDataRead": {}}}}
SINK = "cloudaudit_googleapis_com_data_access"


def init(steward, *options):
    (steward.folder / "steward.yaml").unlink(missing_ok=True)
    return steward.run("init", "--project", "acme", *options)


def test_reader_gets_a_configuration_that_works(steward):
    furnish(steward)
    let_read(steward.sandbox)
    steward.sandbox.dataset("acme.abroad", location="EU")
    steward.sandbox.import_audit([ENTRY], f"acme.logs.{SINK}")
    result = init(steward, "--impersonate", READER)
    assert "1 dataset in EU would need another file" in result.stderr
    assert f"Could not read acme.logs.{SINK}: Access Denied" in result.stderr
    config = load_config()
    assert (config.location, config.pricing.principals, config.purge) == ("US", (BUILDER,), None)
    assert "# acme.ga.events_* has 2 shards." in (steward.folder / "steward.yaml").read_text()
    assert (steward.folder / "pii.csv").read_text().split() == [
        "table,column,pii",
        "users,email,yes",
    ]
    for command in (
        "doctor",
        "unused scan",
        "views plan",
        "pricing report",
        "report --html r.html",
    ):
        result = steward.run(*command.split(), "--impersonate", READER)
        assert result.exit_code == 0, result.stdout + result.stderr
    assert "not remembered" in steward.run("unused", "scan", "--impersonate", READER).stderr
    assert len(list(steward.sandbox.admin.list_datasets("acme"))) == 5


@pytest.mark.parametrize(
    ("layout", "table"), [("partitioned", SINK), ("daily", SINK), ("log-analytics", "_AllLogs")]
)
def test_finds_the_audit_log(steward, layout, table):
    steward.sandbox.import_audit([ENTRY], f"acme.logs.{table}", layout)
    assert init(steward).exit_code == 0
    config = load_config()
    assert (str(config.audit_log), config.views, config.pricing) == (f"acme.logs.{table}", (), None)


def test_commented_sections_are_valid_once_uncommented(steward):
    furnish(steward)
    init(steward)
    path = steward.folder / "steward.yaml"
    path.write_text(path.read_text().replace("# purge:", "purge:").replace("\n#   ", "\n  "))
    assert [str(dataset) for dataset in load_config().purge.datasets] == ["acme.ga"]
    path.write_text(path.read_text().replace("# erasure:", "erasure:"))
    assert load_config().erasure.identifiers["email"].columns == ("email",)


def test_domain_scoped_project_and_another_location(steward):
    steward.sandbox.dataset("example.com:acme.d", location="asia-northeast1")
    assert steward.run("init", "--project", "example.com:acme", "--config", "x.yaml").exit_code == 0
    config = load_config(steward.folder / "x.yaml")
    assert (config.unused.projects, config.location) == (("example.com:acme",), "asia-northeast1")


def test_overwrites_nothing(steward):
    furnish(steward)
    before = (steward.folder / "steward.yaml").read_text()
    result = steward.run("init", "--project", "acme")
    assert (result.exit_code, (steward.folder / "steward.yaml").read_text()) == (2, before)
    (steward.folder / "pii.csv").write_text("mine")
    assert init(steward).exit_code == 0
    assert (steward.folder / "pii.csv").read_text() == "mine"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--project", "empty"], "empty has no dataset that this account can see"),
        (["--project", "a b"], "is no project id"),
        (["--location", "EU"], "no dataset in EU, only in US"),
    ],
)
def test_says_why_it_writes_nothing(steward, options, cause):
    steward.sandbox.dataset("acme.d")
    result = init(steward, *options)
    assert result.exit_code == 2
    assert cause in result.stderr
    assert not (steward.folder / "steward.yaml").exists()
