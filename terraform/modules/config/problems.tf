# What the schema cannot say: the library's rules between keys, and what only a deployment needs.
# tests/terraform/configurations.py holds both judges to one table of files.

locals {
  # A dataset with two purposes would give one account the other's rights.
  purposes = merge(
    {
      for job in ["unused", "retired", "views", "views_key", "purge", "purge_requests", "pricing", "erasure", "erasure_register", "slack"] :
      "the ${job} state" => ["${local.steward.project}.${local.steward.state_prefix}_${job}"]
    },
    {
      "the audit log"    = [for name in local.audit_log[*].dataset : name if !contains(local.source_datasets, name)]
      "full views"       = local.views[*].full
      "restricted views" = local.views[*].restricted
      "purge backups"    = compact([local.backup_dataset])
      "source tables"    = local.source_datasets
    },
  )
  source_datasets = concat(local.views[*].source, tolist(local.purge_datasets))
  purposes_of     = transpose({ for purpose, names in local.purposes : purpose => distinct(names) })

  models_at = transpose({ for model, target in local.targets : model => compact([target.project, target.reservation]) })
  wanted_models = try(merge(
    { default = local.steward.pricing.default },
    { for table, model in local.steward.pricing.pins : "the pin of ${table}" => model },
  ), {})

  problems = length(local.against_schema) > 0 ? local.against_schema : compact(flatten([local.against_library, local.against_deployment]))

  against_library = [
    [
      for name, purposes in local.purposes_of :
      "${name} would hold ${join(" and ", purposes)}. Give each its own dataset." if length(purposes) > 1
    ],

    [
      for name, entries in { for view in local.views : view.source => view... } :
      "views: ${name} is a source twice. Give it one entry." if length(entries) > 1
    ],

    [
      for glob in try(local.steward.unused.ignore_principals, []) :
      "unused.ignore_principals: \"${glob}\" names everybody or a group. Name the accounts."
      if can(regex("^((serviceAccount|user):)?([*?@.]*$|group:|domain:)", glob))
    ],

    [
      for glob in try(local.steward.unused.keep, []) :
      "unused.keep: \"${glob}\" is no full name. Write PROJECT.DATASET.TABLE." if !can(regex("[.*]|^[^.:]+:", glob))
    ],

    [
      for person in try(flatten([local.steward.slack.reviewers, values(local.steward.slack.teams)]), []) :
      "slack: \"${person}\" is no account. Write one plain address for each person."
      if !can(regex("^((serviceAccount|user):)?[^@\\s:*,;<>]+@[^@\\s*,;<>]+$", trimspace(person)))
    ],

    local.steward.erasure == null ? [] : [
      local.steward.purge != null ? "" : "erasure: it erases by purges, so add a purge section.",
      length(local.erasure_kinds) > 0 ? "" : "erasure.identifiers: name a kind.",
    ],

    [
      for kind in local.erasure_kinds : "erasure.identifiers: \"${kind}\" is no kind. Use letters, digits and underscores."
      if !can(regex("^[A-Za-z][A-Za-z0-9_]{0,63}$", kind))
    ],

    [
      for heading, kinds in { for kind in concat(["reference", "received"], local.erasure_kinds) : lower(replace(kind, "_", "")) => kind... } :
      "erasure.identifiers: ${join(" and ", kinds)} would be the same heading." if length(kinds) > 1
    ],

    [for each in local.directories : "erasure.directories: ${each.table} is a family. Name one table." if endswith(each.table, "*")],

    [
      for glob in try(keys(local.steward.erasure.exempt), []) :
      "erasure.exempt: \"${glob}\" is no full name. Write PROJECT.DATASET.TABLE." if !can(regex("[.*]|^[^.:]+:", glob))
    ],

    [
      for principal in try(local.steward.pricing.principals, []) :
      "pricing.principals: \"${principal}\" is no account. Write its plain address."
      if !can(regex("^[^@\\s:*]+@[^@\\s*]+$", principal))
    ],

    [
      for key, model in local.wanted_models : "pricing: ${key} is ${model}, which is not among the targets."
      if length(local.targets) > 0 && !contains(keys(local.targets), model)
    ],

    [for place, models in local.models_at : "pricing.targets: ${place} is in ${join(" and ", models)}." if length(models) > 1],

    [
      for model, target in try(local.steward.pricing.targets, {}) : [
        for fault in compact([
          can(coalesce(target.project, target.reservation)) ? "" : "name a project or a reservation",
          model != "on_demand" || !try(target.baseline_slots != 0 || target.max_slots != null || target.fluid_scaling, false) ? "" :
          "on-demand pricing has no slots to set",
        ]) : "pricing.targets.${model}: ${fault}."
      ]
    ],

    [
      for model, target in local.targets : [
        for fault in compact([
          model != "standard" || target.baseline_slots == 0 ? "" : "Standard edition has no baseline slots",
          model != "standard" || target.max_slots <= 1600 ? "" : "Standard edition has at most 1,600 slots",
          target.baseline_slots <= target.max_slots ? "" : "max_slots includes baseline_slots, and cannot be smaller",
          target.reservation == null || (model == "on_demand" ? target.reservation == "none" : target.path != null) ? "" :
          "write the reservation as ${model == "on_demand" ? "none" : "projects/PROJECT/locations/LOCATION/reservations/NAME"}",
        ]) : "pricing.targets.${model}: ${fault}."
      ]
    ],
  ]

  # The provider's plan would accept these, and Google would refuse them halfway through an apply, or
  # the functions at run time.
  against_deployment = [
    length(local.jobs) > 0 ? "" : "There is no job to deploy. Add an unused, views, purge or pricing section.",

    !startswith(lower(local.steward.state_prefix), "goog") ? "" :
    "state_prefix begins the names of topics, and Pub/Sub refuses those that begin with goog.",

    [
      for rules in local.rules_files : (
        can(regex("^[/~]|^[A-Za-z]:|\\\\|(^|/)\\.\\.(/|$)", rules)) ?
        "views: ${rules} is deployed beside steward.yaml, so keep it in or under that file's folder, and write its relative path with /." :
        !try(fileexists("${var.folder}/${rules}"), false) ?
        "views: there is no rules file ${rules} in ${var.folder}." :
        !can(file("${var.folder}/${rules}")) || can(regex("\\x00", file("${var.folder}/${rules}"))) ?
        "views: Terraform can deploy UTF-8 text only. Save ${rules} as \"CSV UTF-8\", or keep the rules in a Google Sheet." : ""
      )
    ],

    local.steward.pricing == null || length(local.mart_job_projects) > 0 ? "" :
    "Name the projects where the marts run in pricing.job_projects.",

    [
      for model, target in local.targets : "pricing.targets.${model}: the reservation must be in ${local.steward.location}."
      if lower(try(target.path.location, local.steward.location)) != lower(local.steward.location)
    ],
  ]
}
