locals {
  # Each grantee, with its row in the tables of permissions.tf.
  grantees = merge(
    { for account in keys(local.accounts) : account => account },
    { for address in local.config.mart_principals : address => "marts" },
    { for member in local.requesters : member => "requesters" },
  )
  members = merge(
    { for name, account in google_service_account.account : name => account.member },
    local.mart_members,
    { for member in local.requesters : member => member },
  )
  requesters = [for member in var.purge_requesters : member if contains(local.config.jobs, "purge")]

  project_grants = merge(flatten([
    for grantee, row in local.grantees : [
      for role, projects in try(local.project_roles[row], {}) : {
        for project in toset(projects) : "${project} ${role} ${grantee}" => { grantee = grantee, role = role, project = project }
      }
    ]
  ])...)

  dataset_grants = merge(flatten([
    for grantee, row in local.grantees : [
      for role, names in try(local.dataset_roles[row], {}) : {
        for name in toset(names) : "${name} ${role} ${grantee}" => merge(local.dataset_ids[name], { grantee = grantee, role = role })
      }
    ]
  ])...)

  table_grants = merge(flatten([
    for grantee, row in local.grantees : [
      for role, tables in try(local.table_roles[row], {}) : {
        for each in tables : "${each.dataset}.${each.table} ${role} ${grantee}" => merge(each, { grantee = grantee, role = role })
      }
    ]
  ])...)

  # Identifiers are in purge_<id>_ids. A backup is purge_<id>_<digest>_r<round>_<table>, and its
  # table's name may end alike.
  is_id_table = join(" && ", [
    "resource.name.startsWith(\"%spurge_\")",
    "(resource.name.endsWith(\"_ids\") || resource.name.endsWith(\"_ids_loading\"))",
    "resource.name.extract(\"/tables/purge_{backup}_r\") == \"\"",
  ])

  # A project's custom role can be granted only in that project, so each gets its own copy.
  role_copies = distinct([
    for grant in concat(values(local.project_grants), values(local.dataset_grants), values(local.table_grants)) :
    { project = grant.project, role = grant.role } if !startswith(grant.role, "roles/")
  ])
  role_names = { for key, role in google_project_iam_custom_role.role : key => "projects/${role.project}/roles/${role.role_id}" }
}

resource "google_project_iam_custom_role" "role" {
  for_each = { for copy in local.role_copies : "${copy.project} ${copy.role}" => copy }

  project = each.value.project
  # The number keeps apart two deployments that look after one project.
  role_id     = replace("${local.prefix}_${each.value.role}_${var.project_number}", "-", "_")
  title       = "bq-steward ${replace(each.value.role, "_", " ")}"
  permissions = formatlist("bigquery.%s", local.custom_roles[each.value.role])

  depends_on = [google_project_service.api]
}

resource "google_project_iam_member" "grant" {
  for_each = local.project_grants

  project = each.value.project
  role    = lookup(local.role_names, "${each.value.project} ${each.value.role}", each.value.role)
  member  = local.members[each.value.grantee]
}

# A table's own policy would need the table, which its job creates later.
resource "google_project_iam_member" "table_grant" {
  for_each = local.table_grants

  project = each.value.project
  role    = local.role_names["${each.value.project} ${each.value.role}"]
  member  = local.members[each.value.grantee]

  condition {
    title = "Only ${each.value.table}"
    expression = join(" && ", [
      format(
        each.value.role == "id_keeper" ? local.is_id_table : "resource.name == \"%s${each.value.table}\"",
        "projects/${each.value.project}/datasets/${each.value.dataset}/tables/",
      ),
      "resource.type == \"bigquery.googleapis.com/Table\"",
      "resource.service == \"bigquery.googleapis.com\"",
    ])
  }
}

# This resource edits its own entry. The google_bigquery_dataset_iam_* ones rewrite the whole access
# list, and can drop the views that were authorized at run time.
resource "google_bigquery_dataset_access" "grant" {
  for_each = local.dataset_grants

  project        = each.value.project
  dataset_id     = each.value.dataset
  role           = local.role_names["${each.value.project} ${each.value.role}"]
  group_by_email = startswith(each.value.grantee, "group:") ? split(":", each.value.grantee)[1] : null
  user_by_email  = startswith(each.value.grantee, "group:") ? null : split(":", local.members[each.value.grantee])[1]

  depends_on = [google_bigquery_dataset.own]
}
