locals {
  reservations = {
    for model, target in local.config.targets : model => {
      project        = try(target.path.project, local.config.admin_project)
      name           = try(target.path.name, "${local.prefix}-${replace(model, "_", "-")}")
      baseline_slots = target.baseline_slots
      scaling_slots  = target.max_slots - target.baseline_slots
    } if target.create && model != "on_demand"
  }

  # The quota holds the sum of the ceilings in an admin project, used or not.
  slots_reserved = {
    for project, sizes in { for each in local.reservations : each.project => each.baseline_slots + each.scaling_slots... } :
    project => sum(sizes)
  }
  # From https://cloud.google.com/bigquery/quotas#reservations, for the regions that have more than 500.
  slot_quotas = transpose({
    10000 = ["us"]
    5000  = ["eu"]
    4000  = ["us-east1"]
    2000  = ["asia-south1", "asia-southeast1", "europe-west2", "us-central1", "us-west1"]
    1000 = [
      "asia-east1", "asia-northeast1", "asia-northeast3", "asia-southeast2", "australia-southeast1", "europe-north1",
      "europe-west1", "europe-west3", "europe-west4", "northamerica-northeast1", "southamerica-east1", "us-east4",
    ]
  })
  default_slot_quota = try(
    tonumber(local.slot_quotas[lower(local.config.location)][0]),
    can(regex("^(?i:aws|azure)-", local.config.location)) ? 100 : 500,
  )

  assignments = {
    for model, target in local.config.targets : model => {
      assignee      = target.project
      admin_project = try(local.reservations[model].project, local.config.admin_project)
      reservation   = try(local.reservations[model].name, "none")
    } if target.create && target.project != null
  }
}

resource "google_bigquery_reservation" "edition" {
  for_each = local.reservations

  project       = each.value.project
  location      = local.config.location
  name          = each.value.name
  edition       = upper(each.key)
  slot_capacity = each.value.baseline_slots
  # Standard edition cannot borrow idle slots.
  ignore_idle_slots = each.key == "standard"

  dynamic "autoscale" {
    for_each = each.value.scaling_slots > 0 ? [each.value.scaling_slots] : []

    content {
      max_slots = autoscale.value
    }
  }

  depends_on = [google_project_service.api]
}

resource "google_bigquery_reservation_assignment" "target" {
  for_each = local.assignments

  # The provider ignores the project in the reservation's path, and uses this one.
  project     = each.value.admin_project
  location    = local.config.location
  reservation = "projects/${each.value.admin_project}/locations/${local.config.location}/reservations/${each.value.reservation}"
  assignee    = "projects/${each.value.assignee}"
  job_type    = "QUERY"

  depends_on = [google_bigquery_reservation.edition, google_project_service.api]
}
