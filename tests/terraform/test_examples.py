"""The plans of the two examples, made by the real providers."""

import json
import os
import re
import shutil
from functools import cache

import pytest

from tests.harness.steward import ROOT
from tests.terraform.plans import Plan, Right, dataset_name

pytestmark = pytest.mark.xdist_group("terraform")

WITH_BUTTONS = sorted(path.parent.name for path in ROOT.glob("functions/*/main.py"))
#: test_buttons.py has the one that the examples leave out.
FUNCTIONS = [name for name in WITH_BUTTONS if name != "slack-actions"]
ADMINS = "group:data-platform@example.com"
AGENT = "serviceAccount:service-123456789012@gcp-sa-pubsub.iam.gserviceaccount.com"


def holders(plan, permission, resource):
    """The accounts, by their keys in the module, that hold a permission on a resource."""
    need = Right(f"bigquery.{permission}", resource)
    return {
        key
        for key, account in plan.keyed("service_account").items()
        if key != "build" and any(right.covers(need) for right in plan.rights(account["email"]))
    }


def test_a_job_with_no_section_creates_nothing(minimal):
    assert sorted(minimal.functions) == ["lineage-scan", "usage-report"]
    planned = json.dumps([(each["address"], each["change"]["after"]) for each in minimal.changes])
    assert re.findall("purge|pricing|reservation|views|view-sync|sheets", planned) == []


def test_each_function_has_its_own_account_and_scales_to_zero(complete):
    assert sorted(complete.functions) == FUNCTIONS
    assert len({complete.account(name) for name in FUNCTIONS}) == 5
    services = {name: each["service_config"][0] for name, each in complete.functions.items()}
    assert {(s["min_instance_count"], s["timeout_seconds"]) for s in services.values()} == {
        (0, 600)
    }
    worker = services["shard-purge-worker"]
    at_once = worker["max_instance_count"] * worker["max_instance_request_concurrency"]
    assert at_once == complete.config.purge.concurrency


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_zip_holds_its_own_job_unchanged_and_no_sandbox(complete, workspace, name):
    root = workspace.root
    files = complete.zipped(name)
    job = complete.functions[name]["labels"]["bq-steward"]
    library = [root / "shared/bq_steward/__init__.py"]
    for package in ("runtime", "warehouse", "ledger", job, *["erasure"] * (job == "purge")):
        found = (root / "shared/bq_steward" / package).rglob("*")
        library += [path for path in found if path.is_file() and path.suffix != ".html"]
    expected = {str(path.relative_to(root / "shared")): path for path in library}
    expected |= {file: root / "functions" / name / file for file in ("main.py", "requirements.txt")}
    expected["config/steward.yaml"] = complete.folder / "steward.yaml"
    expected |= {"config/pii.csv": complete.folder / "pii.csv"} if job == "views" else {}
    assert sorted(files) == sorted(expected)
    assert [file for file, path in expected.items() if path.read_bytes() != files[file]] == []


@pytest.mark.parametrize("name", WITH_BUTTONS)
def test_requirements_are_the_projects_pins_without_duckdb(name):
    pins = (ROOT / "functions" / name / "requirements.txt").read_text().splitlines()
    assert set(pins) <= set((ROOT / "requirements/run.txt").read_text().splitlines())
    packages = {pin.partition("==")[0] for pin in pins}
    assert set((ROOT / "functions" / name / "requirements.in").read_text().split()) <= packages
    assert packages & {"duckdb", "typer", "rich"} == set()


def test_another_checkout_gives_the_same_zips(minimal, workspace, tmp_path):
    skipped = shutil.ignore_patterns(".terraform*")
    other = shutil.copytree(workspace.root, tmp_path / "other", ignore=skipped)
    for path in other.rglob("*.py"):
        os.utime(path, (10**9, 10**9))
        path.chmod(0o755)
    again = Plan(workspace, other / "terraform/examples/minimal")
    for name in minimal.functions:
        assert again.zip_path(name).name == minimal.zip_path(name).name
        assert again.zip_path(name).read_bytes() == minimal.zip_path(name).read_bytes()


def test_pushes_are_signed_patient_and_end_in_dead_letters(complete):
    pushes = complete.keyed("pubsub_subscription", "push")
    [dead] = complete.all("pubsub_subscription", "dead_letters")
    invokers = complete.keyed("cloud_run_v2_service_iam_member", "push")
    for name in FUNCTIONS:
        push = pushes[name]
        assert push["topic"] == complete.config.topic(name)
        assert push["ack_deadline_seconds"] == 600
        assert push["retry_policy"] == [{"minimum_backoff": "10s", "maximum_backoff": "600s"}]
        assert push["dead_letter_policy"][0]["dead_letter_topic"] == dead["topic"]
        signer = push["push_config"][0]["oidc_token"][0]["service_account_email"]
        invoker = invokers[name]["name"], invokers[name]["member"]
        assert invoker == (complete.functions[name]["name"], f"serviceAccount:{signer}")
    assert all(each["expiration_policy"] == [{"ttl": ""}] for each in [dead, *pushes.values()])
    assert complete.rights(AGENT.partition(":")[2]) == {
        Right("pubsub.topics.publish", dead["topic"])
    }
    grants = complete.all("pubsub_subscription_iam_member")
    assert {(each["subscription"], each["role"], each["member"]) for each in grants} == {
        (push["name"], "roles/pubsub.subscriber", AGENT) for push in pushes.values()
    }


def test_schedules_start_each_job_in_the_configured_time_zone(complete):
    jobs = complete.keyed("cloud_scheduler_job")
    topic = complete.config.topic
    assert {
        job: (j["schedule"], j["pubsub_target"][0]["topic_name"]) for job, j in jobs.items()
    } == {
        "unused": ("0 6 1 * *", topic("lineage-scan")),
        "notices": ("0 9 * * *", topic("usage-report")),
        "views": ("30 5 * * *", topic("view-sync")),
        "purge": ("15 * * * *", topic("shard-purge-worker")),
        "pricing": ("0 4 * * *", topic("pricing-router")),
    }
    assert {job["time_zone"] for job in jobs.values()} == {"America/New_York"}


def test_status_is_told_each_schedule_and_its_readers_see_no_purge_plan(complete):
    noted = complete.keyed("bigquery_table", "schedule")
    assert {job: table["description"] for job, table in noted.items()} == {
        job: each["schedule"] for job, each in complete.keyed("cloud_scheduler_job").items()
    }
    [grant] = complete.all("project_iam_member", "status_reader")
    reach = re.findall(r'datasets/\w+_([a-z]+)/tables/(\w*)"', grant["condition"][0]["expression"])
    assert sorted(reach) == [
        ("pricing", ""),
        ("purge", "runs"),
        ("purge", "schedule"),
        ("unused", ""),
        ("views", ""),
    ]


def test_the_sink_fills_a_partitioned_dataset_and_only_that_expires(minimal, complete):
    [project] = minimal.all("logging_project_sink")
    [folder] = complete.all("logging_folder_sink")
    assert (project["project"], folder["folder"]) == ("acme", "345678901234")
    assert folder["include_children"]
    for sink in (project, folder):
        assert sink["destination"] == "bigquery.googleapis.com/projects/acme-ops/datasets/audit"
        assert sink["bigquery_options"] == [{"use_partitioned_tables": True}]
        assert "google.cloud.audit.BigQueryAuditMetadata" in sink["filter"]
    [writer] = complete.all("bigquery_dataset_access", "sink_writer")
    assert (dataset_name(writer), writer["role"]) == ("acme-ops.audit", "roles/bigquery.dataEditor")
    expiring = {
        name: dataset["default_partition_expiration_ms"] / 86_400_000
        for name, dataset in complete.keyed("bigquery_dataset").items()
        if dataset["default_partition_expiration_ms"] or dataset["default_table_expiration_ms"]
    }
    assert expiring == {"acme-ops.audit": 200}


def test_datasets_survive_a_destroy_and_are_closed_to_project_viewers(complete):
    datasets = complete.all("bigquery_dataset")
    assert len(datasets) == 11
    for dataset in datasets:
        assert dataset["deletion_policy"] == "ABANDON"
        assert not dataset["delete_contents_on_destroy"]
        assert [entry["special_group"] for entry in dataset["access"]] == ["projectOwners"]


def test_reservations_bill_nothing_while_idle_and_each_target_is_assigned(complete):
    assert {
        each["edition"]: (each["slot_capacity"], each["autoscale"][0]["max_slots"])
        for each in complete.all("bigquery_reservation")
    } == {"STANDARD": (0, 800), "ENTERPRISE": (0, 2000)}
    home = "projects/acme-ops/locations/US/reservations"
    assert {
        each["assignee"]: each["reservation"]
        for each in complete.all("bigquery_reservation_assignment")
    } == {
        "projects/acme-on-demand": f"{home}/none",
        "projects/acme-standard": f"{home}/bq-steward-standard",
        "projects/acme-enterprise": f"{home}/bq-steward-enterprise",
    }


def test_only_the_worker_and_the_purge_account_change_rows(complete):
    assert holders(complete, "tables.updateData", "acme.analytics") == {"worker", "purge"}
    for dataset in ("acme.crm", "acme.support", "acme.finance", "acme-ops.audit"):
        assert holders(complete, "tables.updateData", dataset) == set()
    for dataset in ("acme.analytics", "acme.crm", "acme.support"):
        assert holders(complete, "tables.delete", dataset) == set()


@pytest.mark.parametrize("write", ["tables.updateData", "tables.create"])
def test_no_function_can_write_a_plan_or_an_approval(complete, write):
    assert holders(complete, write, "acme-ops.bq_steward_purge_requests") == {"purge"}


def test_only_named_operators_impersonate_the_purge_account(complete):
    assert {
        (each["service_account_id"].rpartition("/")[2].partition("@")[0], each["member"])
        for each in complete.all("service_account_iam_member")
        if each["member"] != ADMINS
    } == {("bq-steward-purge", "group:privacy@example.com"), ("bq-steward-push", AGENT)}


def test_admins_impersonate_each_job_but_no_account_that_erases_rows(complete):
    assert {
        (each["service_account_id"].rpartition("/")[2], each["role"])
        for each in complete.all("service_account_iam_member")
        if each["member"] == ADMINS
    } == {
        (complete.account(name), "roles/iam.serviceAccountTokenCreator")
        for name in FUNCTIONS
        if name != "shard-purge-worker"
    }


def test_marts_write_refusals_and_nothing_else(complete):
    [marts] = complete.config.pricing.principals
    assert {r for r in complete.rights(marts) if r.writes and "tables." in r.permission} == {
        Right("bigquery.tables.updateData", "acme-ops.bq_steward_pricing.refusals")
    }


def test_the_first_apply_has_no_race(complete, workspace):
    edges = re.findall(r'"(\S+)" -> "(\S+)"', workspace.terraform(complete.folder, "graph"))

    @cache
    def before(node):
        return {each for one, other in edges if one == node for each in (other, *before(other))}

    def planned(wanted):
        found = (each["address"] for each in complete.changes if wanted(each))
        return [address.partition("[")[0] for address in found]

    functions = planned(lambda each: each["type"] == "google_cloudfunctions2_function")
    assert sorted(len(before(each) & set(functions)) for each in functions) == [0, 1, 2, 3, 4]
    [agent] = planned(lambda each: each["type"] == "google_workload_identity_service_agent")
    grants = planned(lambda each: each["change"]["after"].get("member") == AGENT)
    assert {agent in before(each) for each in grants} == {True}


def test_an_upgrade_moves_the_first_releases_functions(complete, workspace):
    folder = complete.folder.with_name("upgraded")
    shutil.copytree(complete.folder, folder, ignore=shutil.ignore_patterns(".terraform*"))
    kept = ("project", "location", "name")
    known = {"id": "deployed", "service_config": [{"uri": "https://function.example"}]}
    functions = {
        "module": "module.steward",
        "mode": "managed",
        "type": "google_cloudfunctions2_function",
        "name": "function",
        "provider": 'provider["registry.terraform.io/hashicorp/google"]',
        "instances": [
            {"index_key": name, "attributes": {**known, **{key: each[key] for key in kept}}}
            for name, each in complete.functions.items()
        ],
    }
    (folder / "terraform.tfstate").write_text(json.dumps({"version": 4, "resources": [functions]}))
    changes = Plan(workspace, folder, "-refresh=false").changes
    actions = [each["change"]["actions"] for each in changes if each["type"] == functions["type"]]
    assert actions == [["update"]] * len(FUNCTIONS)


def test_each_example_alerts_somebody(minimal, complete):
    for plan in (minimal, complete):
        assert plan.all("monitoring_notification_channel")


def test_view_sync_edits_an_access_list_only_where_it_authorizes_each_view(complete):
    assert holders(complete, "datasets.setIamPolicy", "acme.support") == {"views"}
    assert holders(complete, "datasets.setIamPolicy", "acme.crm") == set()
    assert holders(complete, "datasets.update", "acme.crm") == set()


def test_marts_run_jobs_in_each_target_and_look_routes_up(complete):
    [marts] = complete.config.pricing.principals
    runs_in = {right.resource for right in complete.rights(marts) if "jobs." in right.permission}
    assert runs_in == {target.project for target in complete.config.pricing.targets.values()}
    [lookup] = complete.all("cloud_run_v2_service_iam_member", "route_lookup")
    assert lookup["name"] == complete.functions["pricing-router"]["name"]
    assert lookup["member"] == f"serviceAccount:{marts}"


def test_no_grant_is_public_primitive_or_wipes_others(complete):
    wiping = "_iam_(policy|binding)$|bigquery_dataset_iam|service_account_key|secret_version"
    assert [each["type"] for each in complete.changes if re.search(wiping, each["type"])] == []
    planned = json.dumps(complete.changes)
    assert (
        re.findall('allUsers|allAuthenticatedUsers|roles/(?:owner|editor|viewer)"', planned) == []
    )


def test_a_custom_role_is_granted_only_in_its_own_project(complete):
    grants = complete.all("project_iam_member") + complete.all("bigquery_dataset_access", "grant")
    custom = [each for each in grants if not each["role"].startswith("roles/")]
    assert {each["project"] for each in custom} > {"acme", "acme-ops"}
    assert all(each["role"].startswith(f"projects/{each['project']}/") for each in custom)


def test_the_slack_token_is_a_reference_that_each_function_may_read(complete):
    readers = complete.keyed("secret_manager_secret_iam_member")
    for name, function in complete.functions.items():
        [secret] = function["service_config"][0]["secret_environment_variables"]
        assert (secret["key"], secret["secret"]) == ("SLACK_BOT_TOKEN", readers[name]["secret_id"])
        assert readers[name]["member"] == f"serviceAccount:{complete.account(name)}"


def test_alerts_cover_dead_letters_errors_and_each_late_job(complete):
    conditions = {
        kind: [policy["conditions"][0] for policy in complete.all("monitoring_alert_policy", kind)]
        for kind in ("dead_letters", "errors", "late")
    }
    assert (
        "bq-steward-dead-letters"
        in conditions["dead_letters"][0]["condition_threshold"][0]["filter"]
    )
    errors = conditions["errors"][0]["condition_matched_log"][0]["filter"]
    assert all(f'"{function["name"]}"' in errors for function in complete.functions.values())
    queries = " ".join(
        c["condition_prometheus_query_language"][0]["query"] for c in conditions["late"]
    )
    metrics = {metric["name"] for metric in complete.all("logging_metric")}
    assert set(re.findall(r":user_(\w+)", queries)) == metrics
    assert (queries.count("absent("), queries.count(" unless ")) == (3, 1)
