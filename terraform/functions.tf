locals {
  # A message that finds every instance busy is refused, and that counts as an attempt. So the
  # worker, whose instances all requests share, has the most attempts that Pub/Sub allows.
  all_functions = {
    lineage-scan       = { job = "unused", account = "lineage", memory = "1Gi", instances = 2, attempts = 20 }
    usage-report       = { job = "unused", account = "report", memory = "2Gi", instances = 2, attempts = 20 }
    view-sync          = { job = "views", account = "views", memory = "1Gi", instances = 10, attempts = 20 }
    shard-purge-worker = { job = "purge", account = "worker", memory = "512Mi", instances = local.config.purge_concurrency, attempts = 100 }
    pricing-router     = { job = "pricing", account = "pricing", memory = "1Gi", instances = 5, attempts = 20 }
  }
  functions = { for name, function in local.all_functions : name => function if contains(local.config.jobs, function.job) }

  secret_pattern = "^(?:projects/(?P<project>[^/]+)/secrets/)?(?P<name>[A-Za-z0-9_-]+)(?:/versions/(?P<version>[A-Za-z0-9_-]+))?$"
  slack_secret   = local.config.uses_slack ? regex(local.secret_pattern, var.slack_secret) : null

  built = {
    for name, function in merge(local.functions, local.slack_actions) : name => {
      project       = local.project
      region        = local.region
      name          = "${local.prefix}-${name}"
      job           = function.job
      build_account = google_service_account.account["build"].email
      repository    = google_artifact_registry_repository.images.id
      zip           = { bucket = google_storage_bucket.source.name, object = google_storage_bucket_object.source[name].name }
      account       = google_service_account.account[function.account].email
      slack_secret = !local.config.uses_slack ? null : {
        project = coalesce(local.slack_secret.project, var.project_number)
        name    = local.slack_secret.name
        version = coalesce(local.slack_secret.version, "latest")
      }
    }
  }
  settings = {
    for name, function in local.functions : name => merge(local.built[name], {
      memory      = function.memory
      instances   = function.instances
      environment = { for rules in terraform_data.rules : "BQ_STEWARD_RULES_DEPLOYED" => rules.input if name == "view-sync" }
      # The router also answers the marts' lookups, from wherever they run. IAM still guards it.
      serves_lookups = name == "pricing-router"
    })
  }
  deployed = merge(module.lineage_scan.functions, module.usage_report.functions, module.view_sync.functions, module.shard_purge_worker.functions, module.pricing_router.functions)
}

# When the rules files were first deployed as they are. A zip keeps no times, and view-sync must not
# undo rules that were applied later.
resource "terraform_data" "rules" {
  count = length(local.config.rules_files) > 0 ? 1 : 0

  input            = plantimestamp()
  triggers_replace = [for name in local.config.rules_files : filesha256("${dirname(var.config_file)}/${name}")]

  lifecycle {
    ignore_changes = [input]
  }
}

# Google creates the bucket gcf-v2-sources-* with a project's first function, and two first functions
# conflict on it. Any job may be the only one, and instances of one resource cannot wait for each
# other, so each function has a call of its own that waits for the one before.
module "lineage_scan" {
  source    = "./modules/function"
  functions = { for name, settings in local.settings : name => settings if name == "lineage-scan" }

  depends_on = [terraform_data.grants_in_effect]
}

module "usage_report" {
  source    = "./modules/function"
  functions = { for name, settings in local.settings : name => settings if name == "usage-report" }

  depends_on = [module.lineage_scan]
}

module "view_sync" {
  source    = "./modules/function"
  functions = { for name, settings in local.settings : name => settings if name == "view-sync" }

  depends_on = [module.usage_report]
}

module "shard_purge_worker" {
  source    = "./modules/function"
  functions = { for name, settings in local.settings : name => settings if name == "shard-purge-worker" }

  depends_on = [module.view_sync]
}

module "pricing_router" {
  source    = "./modules/function"
  functions = { for name, settings in local.settings : name => settings if name == "pricing-router" }

  depends_on = [module.shard_purge_worker]
}

resource "google_secret_manager_secret_iam_member" "slack" {
  for_each = { for name, function in local.functions : name => function if local.config.uses_slack }

  project   = coalesce(local.slack_secret.project, local.project)
  secret_id = local.slack_secret.name
  role      = "roles/secretmanager.secretAccessor"
  member    = google_service_account.account[each.value.account].member
}

# A new grant takes a minute or two to work, and a build or a first start that comes sooner fails.
resource "terraform_data" "grants_in_effect" {
  triggers_replace = [
    google_project_iam_member.build_logs.id,
    google_project_iam_member.build_sources.id,
    google_artifact_registry_repository_iam_member.build.id,
    [for grant in merge(google_secret_manager_secret_iam_member.slack, google_secret_manager_secret_iam_member.slack_actions) : grant.id],
  ]

  provisioner "local-exec" {
    command = "sleep 120"
    # Where there is no sleep command, a second apply does the same.
    on_failure = continue
  }
}

resource "google_cloud_run_v2_service_iam_member" "push" {
  for_each = local.deployed

  project  = local.project
  location = local.region
  name     = each.value.name
  role     = "roles/run.invoker"
  member   = google_service_account.account["push"].member
}

resource "google_cloud_run_v2_service_iam_member" "route_lookup" {
  for_each = local.mart_members

  project  = local.project
  location = local.region
  name     = local.deployed["pricing-router"].name
  role     = "roles/run.invoker"
  member   = each.value
}
