locals {
  accounts = merge(
    { for name, function in merge(local.functions, local.slack_actions) : function.account => "Runs ${name}" },
    { build = "Builds the functions", push = "Delivers messages to the functions" },
    contains(local.config.jobs, "purge") ? { purge = "Plans, applies and restores purges for operators" } : {},
  )

  mart_members = {
    for address in local.config.mart_principals :
    address => "${endswith(address, ".gserviceaccount.com") ? "serviceAccount" : "user"}:${address}"
  }
}

resource "google_service_account" "account" {
  for_each = local.accounts

  project      = local.project
  account_id   = "${local.prefix}-${each.key}"
  display_name = "bq-steward ${each.key}"
  description  = each.value

  depends_on = [google_project_service.api]
}

resource "google_service_account_iam_member" "purge_operator" {
  for_each = contains(local.config.jobs, "purge") ? var.purge_operators : []

  service_account_id = "projects/${local.project}/serviceAccounts/${google_service_account.account["purge"].email}"
  role               = "roles/iam.serviceAccountTokenCreator"
  member             = each.key
}

# Not the worker's account, with which an admin could erase rows without being a purge operator.
resource "google_service_account_iam_member" "admin" {
  for_each = merge([
    for function in local.functions : {
      for member in var.admins : "${function.account} ${member}" => { account = function.account, member = member }
    } if function.job != "purge"
  ]...)

  service_account_id = "projects/${local.project}/serviceAccounts/${google_service_account.account[each.value.account].email}"
  role               = "roles/iam.serviceAccountTokenCreator"
  member             = each.value.member
}
