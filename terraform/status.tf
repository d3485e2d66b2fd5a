# What `bq-steward status` reads.

# It holds no row. Its description tells when a run is due, to readers with no role on Cloud Scheduler.
resource "google_bigquery_table" "schedule" {
  for_each = local.ticks

  project             = local.project
  dataset_id          = local.dataset_ids[local.config.state_datasets[each.value.job]].dataset
  table_id            = each.key == each.value.job ? "schedule" : "schedule_${each.key}"
  description         = var.schedules[each.key]
  labels              = { bq-steward = "state" }
  deletion_protection = false

  depends_on = [google_bigquery_dataset.own, google_cloud_scheduler_job.run]
}

locals {
  status_jobs = length(var.status_readers) > 0 ? keys(local.runs) : []

  # The requests, and the purge's word of where and when it erased. Never the register's hashes.
  erasure_status = flatten([
    for name in local.state.erasure : [
      "resource.name.startsWith(\"projects/${local.project}/datasets/${local.dataset_ids[name].dataset}/tables/\")",
      "resource.name == \"projects/${local.project}/datasets/${local.config.state_prefix}_purge/tables/erasures\"",
    ]
  ])
}

# Roles of our own, so that a destroy cannot remove a binding that a reader had before.
resource "google_project_iam_custom_role" "status" {
  for_each = length(local.status_jobs) > 0 ? { status_runner = "job_runner", status_reader = "state_reader" } : {}

  project     = local.project
  role_id     = replace("${local.prefix}_${each.key}_${var.project_number}", "-", "_")
  title       = "bq-steward ${replace(each.key, "_", " ")}"
  permissions = formatlist("bigquery.%s", local.custom_roles[each.value])

  depends_on = [google_project_service.api]
}

resource "google_project_iam_member" "status_runner" {
  for_each = length(local.status_jobs) > 0 ? var.status_readers : []

  project = local.project
  role    = "projects/${local.project}/roles/${google_project_iam_custom_role.status["status_runner"].role_id}"
  member  = each.key
}

resource "google_project_iam_member" "status_reader" {
  for_each = length(local.status_jobs) > 0 ? var.status_readers : []

  project = local.project
  role    = "projects/${local.project}/roles/${google_project_iam_custom_role.status["status_reader"].role_id}"
  member  = each.key

  # The purge's other tables may quote a condition or a row.
  condition {
    title = "Only what status reads"
    expression = join(" && ", [
      "resource.type == \"bigquery.googleapis.com/Table\"",
      "resource.service == \"bigquery.googleapis.com\"",
      format("(%s)", join(" || ", concat(flatten([
        for job, table in google_bigquery_table.schedule : formatlist(
          job == "purge" ? "resource.name == \"%s\"" : "resource.name.startsWith(\"%s\")",
          formatlist("projects/${local.project}/datasets/${table.dataset_id}/tables/%s", job == "purge" ? ["runs", "schedule"] : [""]),
        ) if contains(keys(local.runs), job)
      ]), local.erasure_status))),
    ])
  }
}
