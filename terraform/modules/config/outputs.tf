output "config" {
  description = "The configuration, checked and with its defaults."
  value = {
    project        = local.steward.project
    location       = local.steward.location
    time_zone      = local.steward.time_zone
    state_prefix   = local.steward.state_prefix
    jobs           = local.jobs
    state_datasets = local.state_datasets
    audit_log      = local.audit_log
    uses_slack     = local.steward.slack != null
    slack_actions  = local.slack_actions

    table_projects = toset(try(local.steward.unused.projects, []))
    lookback_days  = try(local.steward.unused.lookback_days, 0)
    # Every project whose jobs count as evidence.
    job_projects = setunion(
      try(concat(local.steward.unused.projects, local.steward.unused.job_projects), []),
      local.mart_job_projects,
    )

    views       = local.views
    rules_files = local.rules_files
    uses_sheets = anytrue([for rules in local.rules : !contains(local.rules_files, trimprefix(rules, "./"))])

    purge_datasets    = local.purge_datasets
    backup_dataset    = local.backup_dataset
    purge_concurrency = try(local.steward.purge.concurrency, null)

    erasure_projects = local.erasure_projects
    directories      = local.directories

    mart_principals   = toset(try(local.steward.pricing.principals, []))
    mart_job_projects = local.mart_job_projects
    admin_project     = try(coalesce(local.steward.pricing.admin_project), local.steward.project)
    targets           = local.targets
  }

  precondition {
    condition     = length(local.problems) == 0
    error_message = join("\n", formatlist("%s: %s", var.name, local.problems))
  }
}
