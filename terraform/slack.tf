# slack-actions, with `slack: {actions: true}`. The internet can reach it, so it is none of
# local.functions: it has no topic, no admin may act as its account, and it may run no job.

locals {
  slack_actions = {
    for name, function in { slack-actions = { job = "slack", package = "_actions", account = "slack" } } :
    name => function if local.config.slack_actions
  }
  signing_secret = local.config.slack_actions ? regex(local.secret_pattern, var.slack_signing_secret) : null

  # The functions that rule on clicks.
  woken = [
    for name in ["usage-report", "view-sync", "shard-purge-worker", "pricing-router"] :
    name if contains(keys(local.functions), name)
  ]
}

# Its own schema is that of every state table. The function may not create it, and whoever could
# create it could write clicks.
resource "google_bigquery_table" "clicks" {
  for_each = toset([for name in local.state.slack : name if !contains(var.existing_datasets, name)])

  project             = local.project
  dataset_id          = google_bigquery_dataset.own[each.key].dataset_id
  table_id            = "clicks"
  description         = "Somebody chose an answer to a question in Slack."
  labels              = { bq-steward = "state" }
  clustering          = ["scope", "key"]
  deletion_policy     = "ABANDON"
  deletion_protection = false

  schema = jsonencode([
    for column in [["format_version", "INTEGER"], ["scope", "STRING"], ["key", "STRING"], ["recorded_at", "TIMESTAMP"], ["body", "STRING"]] :
    { name = column[0], type = column[1], mode = "REQUIRED" }
  ])

  time_partitioning {
    type  = "MONTH"
    field = "recorded_at"
  }
}

resource "google_secret_manager_secret_iam_member" "slack_actions" {
  for_each = { for use, secret in { token = local.slack_secret, signing = local.signing_secret } : use => secret if local.config.slack_actions }

  project   = coalesce(each.value.project, local.project)
  secret_id = each.value.name
  role      = "roles/secretmanager.secretAccessor"
  member    = google_service_account.account["slack"].member
}

module "slack_actions" {
  source = "./modules/function"
  functions = {
    for name, function in local.slack_actions : name => merge(local.built[name], {
      memory    = "512Mi"
      instances = 3
      # Slack waits three seconds, which a cold start can take.
      warm_instances = 1
      timeout        = 10
      serves_lookups = true
      concurrency    = 16
      environment    = { THREADS = "16" }
      signing_secret = {
        project = coalesce(local.signing_secret.project, var.project_number)
        name    = local.signing_secret.name
        version = coalesce(local.signing_secret.version, "latest")
      }
    })
  }

  depends_on = [module.pricing_router]
}

# Slack has no Google identity. The function checks its signature instead.
resource "google_cloud_run_v2_service_iam_member" "slack" {
  for_each = { for name, function in module.slack_actions.functions : name => function if var.slack_public_invoker }

  project  = local.project
  location = local.region
  name     = each.value.name
  role     = "roles/run.invoker"
  member   = "allUsers"
}
