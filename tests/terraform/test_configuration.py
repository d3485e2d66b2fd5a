"""The module and the library judge the same table of files, and read a good one alike."""

import json
from collections import defaultdict

import pytest

from bq_steward.runtime.config.loading import load_config
from bq_steward.runtime.config.schema import json_schema
from bq_steward.runtime.errors import InputError
from bq_steward.warehouse.history import job_projects
from tests.terraform.configurations import BAD, EVERY_SECTION, GOOD, UNDEPLOYABLE, text_of

READER = """
module "config" {
  source   = "../terraform/modules/config"
  for_each = fileset(".", "*.yaml")

  steward = yamldecode(file(each.key))
  text    = file(each.key)
  name    = each.key
  folder  = "."
}
output "configs" { value = { for name, each in module.config : name => each.config } }
"""
RULES = "table,column\n顧客,email\n"
FILES = {
    **{f"good{n}.yaml": (sections, None) for n, sections in enumerate(GOOD)},
    **{f"bad{n}.yaml": case for n, case in enumerate(BAD)},
    **{f"undeployable{n}.yaml": case for n, case in enumerate(UNDEPLOYABLE)},
}

pytestmark = pytest.mark.xdist_group("terraform")


def reader(workspace, name):
    folder = workspace.root / name
    folder.mkdir()
    (folder / "main.tf").write_text(READER)
    (folder / "pii.csv").write_text(RULES, encoding="utf-8-sig")
    (folder / "sjis.csv").write_text(RULES, encoding="cp932")
    (folder / "wide.csv").write_text("table,column\n", encoding="utf-16-le")
    (folder / "pii.xlsx").write_bytes(b"PK\x03\x04\x14\x00\xff\xfe")
    workspace.init(folder)
    return folder


@pytest.fixture(scope="module")
def folder(workspace):
    folder = reader(workspace, "table")
    for name, (sections, _) in FILES.items():
        (folder / name).write_text(text_of(sections), encoding="utf-8")
    return folder


@pytest.fixture(scope="module")
def errors(workspace, folder):
    """What one plan says of each file."""
    said = defaultdict(list)
    for line in workspace.terraform(folder, "plan", "-json", check=False).stdout.splitlines():
        if diagnostic := json.loads(line).get("diagnostic"):
            name = diagnostic["detail"].partition(":")[0]
            assert name in FILES, diagnostic
            said[name].append(diagnostic["detail"])
    return said


@pytest.mark.parametrize("name", FILES)
def test_the_module_and_the_library_agree(folder, errors, name):
    if message := FILES[name][1]:
        [error] = errors[name]
        assert message in error
    else:
        assert errors[name] == []
    if name.startswith("bad"):
        with pytest.raises(InputError):
            load_config(folder / name)
    else:
        load_config(folder / name)


def test_the_schema_asks_nothing_that_the_module_would_overlook(workspace):
    level = (workspace.module / "modules/config/level/main.tf").read_text()

    def keywords(schema):
        assert schema.get("anyOf", [None])[1:] in ([], [{"type": "null"}])
        yield from schema
        for key in ("properties", "$defs"):
            for each in schema.get(key, {}).values():
                yield from keywords(each)
        inner = (schema.get(key) for key in ("items", "additionalProperties", "propertyNames"))
        for each in filter(None, [*inner, *schema.get("anyOf", ())]):
            yield from keywords(each)

    used = set(keywords(json_schema())) - {"$schema", "$defs", "default", "title"}
    assert [word for word in used if f".{word}" not in level and f'["{word}"]' not in level] == []


@pytest.fixture(scope="module")
def read(workspace):
    folder = reader(workspace, "read")
    (folder / "plain.yaml").write_text(text_of(EVERY_SECTION))
    (folder / "windows.yaml").write_text(text_of(EVERY_SECTION), "utf-8-sig", newline="\r\n")
    workspace.terraform(folder, "plan", "-out=plan.tfplan")
    shown = json.loads(workspace.terraform(folder, "show", "-json", "plan.tfplan"))
    configs = shown["output_changes"]["configs"]["after"]
    return {name: (theirs, load_config(folder / name)) for name, theirs in configs.items()}


@pytest.mark.parametrize("name", ["plain.yaml", "windows.yaml"])
def test_defaults_and_names_are_read_as_the_library_reads_them(read, name):
    theirs, ours = read[name]
    names = ("source", "full", "restricted", "authorize")
    source = {name: str(getattr(ours.views[0], name)) for name in names}
    expected = {
        "location": ours.location,
        "time_zone": ours.time_zone,
        "audit_log": {"dataset": str(ours.audit_log.parent), "table": ours.audit_log.table},
        "state_datasets": {
            job: str(ours.state_dataset(job))
            for job in ("unused", "views", "purge", "purge_requests", "pricing")
        },
        "job_projects": sorted(job_projects(ours)),
        "lookback_days": ours.unused.lookback_days,
        "views": [source | {"include_views": ours.views[0].include_views}],
        "rules_files": ["pii.csv"],
        "purge_datasets": [str(name) for name in ours.purge.datasets],
        "purge_concurrency": ours.purge.concurrency,
    }
    assert {key: theirs[key] for key in expected} == expected
    for model, target in ours.pricing.targets.items():
        assert theirs["targets"][model]["max_slots"] == target.slot_limit(model)
