# steward.yaml in one spelling: a dataset is PROJECT.DATASET, and a job that is off has empty lists.
# Nothing here may fail on a value that the schema allows, so that problems.tf gets to explain it.

module "typed" {
  source = "./typed"

  # A file that the schema refuses might not fit the type.
  steward = jsondecode(length(local.against_schema) == 0 ? local.json : jsonencode({ project = "unread" }))
}

locals {
  steward = module.typed.steward

  jobs = toset(compact([
    local.steward.unused != null ? "unused" : "",
    length(local.steward.views) > 0 ? "views" : "",
    local.steward.purge != null ? "purge" : "",
    local.steward.pricing != null ? "pricing" : "",
    local.steward.erasure != null ? "erasure" : "",
  ]))

  project_pattern     = "(?:[a-z0-9-]+(?:\\.[a-z0-9-]+)+:)?[A-Za-z0-9][A-Za-z0-9_-]*"
  dataset_pattern     = "(?P<project>${local.project_pattern})[.:](?P<dataset>[A-Za-z0-9_]+)"
  table_id_pattern    = "(?P<table>[\\pL\\pM\\pN\\p{Pc}\\p{Pd}\\p{Zs}]+\\*?|\\*)"
  reservation_pattern = "^projects/(?P<project>${local.project_pattern})/locations/(?P<location>[A-Za-z0-9-]+)/reservations/(?P<name>[a-z](?:[a-z0-9-]{0,62}[a-z0-9])?)$"

  # The ways to write each `format` of the schema, backticks aside.
  formats = {
    dataset = ["^${local.dataset_pattern}$"]
    table = [
      "^${local.dataset_pattern}\\.${local.table_id_pattern}$",
      "^(?://[^/]+/)?projects/(?P<project>${local.project_pattern})/datasets/(?P<dataset>[A-Za-z0-9_]+)/tables/${local.table_id_pattern}$",
    ]
  }

  written_datasets = toset(flatten([
    [for view in local.steward.views : [view.source, view.full, view.restricted]],
    try([local.steward.purge.datasets, local.steward.purge.backup_dataset], []),
  ]))
  names = {
    for written in local.written_datasets :
    written => join(".", [for part in ["project", "dataset"] : regex(local.formats.dataset[0], replace(written, "`", ""))[part]])
  }

  audit_log = one(flatten([
    for pattern in local.formats.table : [
      for parts in try(regexall(pattern, replace(local.steward.audit_log, "`", "")), []) :
      { dataset = "${parts.project}.${parts.dataset}", table = parts.table }
    ]
  ]))

  slack_actions = try(local.steward.slack.actions, false)

  state_datasets = {
    for job in setunion(
      local.jobs,
      contains(local.jobs, "purge") ? ["purge_requests"] : [],
      contains(local.jobs, "erasure") ? ["erasure_register"] : [],
      local.slack_actions ? ["slack"] : [],
    ) : job => "${local.steward.project}.${local.steward.state_prefix}_${job}"
  }

  views = [
    for view in local.steward.views : {
      source     = local.names[view.source]
      full       = local.names[view.full]
      restricted = local.names[view.restricted]
      authorize  = view.authorize

      include_views = view.include_views
    }
  ]
  rules = toset([for view in local.steward.views : view.rules])
  rules_files = toset([
    for rules in local.rules : trimprefix(rules, "./") if !can(regex("(?i)^<?(https?://|docs\\.google\\.com/)", rules))
  ])

  purge_datasets = toset(try([for written in local.steward.purge.datasets : local.names[written]], []))
  backup_dataset = try(local.names[local.steward.purge.backup_dataset], null)

  erasure_kinds = try(keys(local.steward.erasure.identifiers), [])
  erasure_projects = local.steward.erasure == null ? toset([]) : toset(coalescelist(
    local.steward.erasure.projects,
    [for name in local.purge_datasets : regex("^(.+)\\.[^.]+$", name)[0]],
    [local.steward.project],
  ))
  directories = flatten([
    for written in try(local.steward.erasure.directories, []) : [
      for pattern in local.formats.table : regexall(pattern, replace(written, "`", ""))
    ]
  ])

  targets = {
    for model, target in try(local.steward.pricing.targets, {}) : model => {
      project        = target.project
      reservation    = target.reservation
      path           = try(regex(local.reservation_pattern, target.reservation), null)
      create         = coalesce(target.create, target.reservation == null)
      baseline_slots = target.baseline_slots
      max_slots      = coalesce(target.max_slots, model == "standard" ? 1600 : 2000)
    } if target != null
  }
  mart_job_projects = toset(compact(flatten([
    try(local.steward.pricing.job_projects, []),
    [for target in local.targets : target.project],
  ])))
}
