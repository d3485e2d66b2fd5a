locals {
  view_datasets = toset(flatten([for view in local.config.views : [view.full, view.restricted]]))

  hashes = var.hash_key || anytrue([
    for name in local.config.rules_files : can(regex("(?i)shown?[ _-]?as", file("${dirname(var.config_file)}/${name}")))
  ])
  key_datasets = [for name in compact([lookup(local.config.state_datasets, "views", "")]) : "${name}_key" if local.hashes]

  # PROJECT.DATASET => its purpose, which is also the label that the library would give it.
  own_datasets = merge(
    { for name in local.config.state_datasets : name => "state" },
    { for name in local.key_datasets : name => "key" },
    { for name in local.view_datasets : name => "views" },
    { for name in local.config.backup_dataset[*] : name => "purge" },
    { for name in local.config.audit_log[*].dataset : name => "audit-log" if var.audit_sink != null },
  )

  dataset_ids = {
    for name in setunion(
      keys(local.own_datasets), local.config.views[*].source, local.config.purge_datasets, local.config.audit_log[*].dataset,
    ) : name => regex("^(?P<project>.+)\\.(?P<dataset>[^.]+)$", name)
  }

  # `views apply` authorizes the datasets that it creates, and the provider cannot adopt an entry.
  authorizations = merge([
    for view in local.config.views : {
      for home in [view.full, view.restricted] : "${view.source} ${home}" => { source = view.source, home = home }
      if view.authorize == "dataset" && !contains(var.existing_datasets, home)
    }
  ]...)
}

resource "google_bigquery_dataset" "own" {
  for_each = { for name, purpose in local.own_datasets : name => purpose if !contains(var.existing_datasets, name) }

  project    = local.dataset_ids[each.key].project
  dataset_id = local.dataset_ids[each.key].dataset
  location   = local.config.location
  labels     = { bq-steward = each.value }

  default_partition_expiration_ms = each.value == "audit-log" ? var.audit_sink.retention_days * 86400000 : null

  # A destroy, or a section taken out of steward.yaml, forgets the dataset and leaves it whole.
  deletion_policy            = "ABANDON"
  delete_contents_on_destroy = false

  # Without an entry BigQuery adds its defaults, and the project's viewers could read personal data
  # and its editors approve a purge. Every later grant is a google_bigquery_dataset_access.
  access {
    role          = "OWNER"
    special_group = "projectOwners"
  }

  lifecycle {
    ignore_changes = [access]
  }

  depends_on = [google_project_service.api]
}

resource "google_bigquery_dataset_access" "authorized" {
  for_each = local.authorizations

  project    = local.dataset_ids[each.value.source].project
  dataset_id = local.dataset_ids[each.value.source].dataset

  dataset {
    target_types = ["VIEWS"]

    dataset {
      project_id = google_bigquery_dataset.own[each.value.home].project
      dataset_id = google_bigquery_dataset.own[each.value.home].dataset_id
    }
  }
}

# A reader of our view of a source's view needs that one to be authorized on the tables beside it.
resource "google_bigquery_dataset_access" "source_views" {
  for_each = {
    for view in local.config.views : view.source => local.dataset_ids[view.source]
    if view.include_views && contains(keys(local.authorizations), "${view.source} ${view.restricted}")
  }

  project    = each.value.project
  dataset_id = each.value.dataset

  dataset {
    target_types = ["VIEWS"]

    dataset {
      project_id = each.value.project
      dataset_id = each.value.dataset
    }
  }
}

resource "google_bigquery_dataset_access" "view_reader" {
  for_each = merge([
    for name, members in var.view_readers : {
      for member in members : "${name} ${member}" => { name = name, kind = split(":", member)[0], address = split(":", member)[1] }
    }
  ]...)

  project        = local.dataset_ids[each.value.name].project
  dataset_id     = local.dataset_ids[each.value.name].dataset
  role           = "roles/bigquery.dataViewer"
  group_by_email = each.value.kind == "group" ? each.value.address : null
  user_by_email  = each.value.kind == "group" ? null : each.value.address

  depends_on = [google_bigquery_dataset.own]
}
