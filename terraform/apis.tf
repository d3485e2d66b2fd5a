locals {
  own_apis = compact([
    "artifactregistry", "bigquery", "cloudbuild", "cloudfunctions", "cloudscheduler", "iam",
    "logging", "monitoring", "pubsub", "run", "storage", "workloadidentity",
    local.config.uses_slack ? "secretmanager" : "",
    local.config.uses_sheets ? "sheets" : "",
    contains(local.config.jobs, "unused") ? "datalineage" : "",
    contains(local.config.jobs, "purge") || length(var.admins) > 0 ? "iamcredentials" : "",
    length(local.reservations) + length(local.assignments) > 0 ? "bigqueryreservation" : "",
  ])

  apis = distinct(concat(
    [for api in local.own_apis : { project = local.project, api = api }],
    [
      for project in local.config.job_projects : { project = project, api = "datalineage" }
      if var.record_lineage && contains(local.config.jobs, "unused")
    ],
    [for each in local.reservations : { project = each.project, api = "bigqueryreservation" }],
    [for each in local.assignments : { project = each.admin_project, api = "bigqueryreservation" }],
    [for each in local.assignments : { project = each.assignee, api = "bigquery" }],
  ))
}

resource "google_project_service" "api" {
  for_each = { for each in local.apis : "${each.project} ${each.api}" => each }

  project = each.value.project
  service = "${each.value.api}.googleapis.com"
  # Others in the project may have come to rely on it.
  disable_on_destroy = false
}
