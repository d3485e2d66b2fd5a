# Who may do what in BigQuery and Data Lineage. grants.tf turns these tables into resources.

locals {
  # Each predefined role that writes also allows much else, so writing goes through these.
  # Under fine-grained dataset ACLs, datasets.get needs datasets.getIamPolicy beside it.
  custom_roles = {
    job_runner       = ["jobs.create"]
    job_follower     = ["jobs.create", "jobs.get"]
    reservation_user = ["reservations.use"]
    capacity_viewer  = ["reservations.list", "reservationAssignments.list", "capacityCommitments.list"]
    sharing_viewer   = ["datasets.listSharedDatasetUsage"]
    table_labeller   = ["tables.update"]
    state_reader     = ["tables.get", "tables.getData"]
    click_appender   = ["tables.updateData"]
    state_appender   = ["tables.get", "tables.getData", "tables.updateData"]
    # The last three let a release upgrade the tables and views that an earlier one made.
    state_writer = [
      "tables.get", "tables.getData", "tables.updateData", "tables.create", "tables.update", "datasets.get", "datasets.getIamPolicy",
    ]
    table_reader = [
      "datasets.get", "datasets.getIamPolicy", "routines.get", "routines.list", "tables.get", "tables.getData", "tables.list",
    ]
    # Google asks for datasets.update to change the SQL of a view that is authorized.
    view_writer = [
      "datasets.get", "datasets.getIamPolicy", "routines.get", "routines.list", "tables.get", "tables.list",
      "tables.create", "tables.update", "tables.delete", "datasets.update",
    ]
    view_authorizer = ["datasets.update", "datasets.setIamPolicy"]
    row_eraser      = ["tables.createSnapshot", "tables.updateData"]
    # Giving a snapshot or a copy an expiry counts as deleting it.
    backup_writer = ["tables.create", "tables.updateData", "tables.deleteSnapshot", "tables.delete"]
    # Identifiers are loaded into a table and frozen as a snapshot, whose expiry is put off.
    backup_keeper = ["tables.createSnapshot", "tables.update"]
    # A requester's table of identifiers, from its load to its end.
    id_keeper = [
      "tables.get", "tables.getData", "tables.updateData", "tables.createSnapshot", "tables.update", "tables.deleteSnapshot", "tables.delete",
    ]
    table_creator = ["tables.create", "datasets.get", "datasets.getIamPolicy"]
    # A command joins the register with a list of its own, and then drops the list.
    list_dropper = ["tables.delete"]
  }

  state = {
    for job in ["unused", "views", "purge", "purge_requests", "erasure", "erasure_register", "pricing", "slack"] :
    job => compact([lookup(local.config.state_datasets, job, "")])
  }
  erasure_state = concat(local.state.erasure, local.state.erasure_register)
  # Whoever plans an erasure follows these, and may not be able to read their datasets.
  other_directories = [for each in local.config.directories : each if !contains(local.config.purge_datasets, "${each.project}.${each.dataset}")]

  # Our own project's history tells our jobs from other people's.
  history_projects = setunion(local.config.job_projects, [local.project])
  purge_context    = setunion(local.history_projects, local.config.erasure_projects, [for name in local.config.purge_datasets : local.dataset_ids[name].project])
  # A receipt names the snapshots and clones in each of these.
  known_projects = setunion(local.purge_context, [
    for name in setunion(local.config.backup_dataset[*], local.config.views[*].source, local.view_datasets) : local.dataset_ids[name].project
  ])

  # A plan names the tables' recent readers and what lies downstream.
  planning_roles = {
    job_follower                    = [local.project]
    "roles/bigquery.metadataViewer" = local.known_projects
    "roles/bigquery.resourceViewer" = local.purge_context
    "roles/datalineage.viewer"      = local.purge_context
  }

  # Account => role => projects. `marts` stands for each of pricing.principals, and `requesters` for
  # each of purge_requesters.
  project_roles = {
    lineage = {
      job_runner                      = [local.project]
      "roles/bigquery.metadataViewer" = local.config.table_projects
      "roles/datalineage.viewer"      = local.history_projects
    }
    report = {
      job_runner                      = [local.project]
      sharing_viewer                  = local.config.table_projects
      table_labeller                  = [for project in local.config.table_projects : project if var.daily_labels]
      "roles/bigquery.metadataViewer" = local.config.table_projects
      "roles/bigquery.resourceViewer" = local.history_projects
      "roles/datalineage.viewer"      = local.history_projects
    }
    views = {
      job_runner = [local.project]
    }
    # The worker and an operator each wait for jobs that the other began.
    worker = {
      job_follower                    = [local.project]
      "roles/bigquery.metadataViewer" = local.known_projects
    }
    purge      = local.planning_roles
    requesters = local.planning_roles
    pricing = {
      job_runner                      = [local.project]
      "roles/bigquery.metadataViewer" = setunion(local.config.mart_job_projects, local.config.table_projects, var.mart_data_projects)
      "roles/bigquery.resourceViewer" = local.config.mart_job_projects
      # The replay is checked against the real reservations and their meter.
      capacity_viewer = [
        for model, target in local.config.targets : try(target.path.project, local.config.admin_project) if model != "on_demand"
      ]
    }
    # Roles of our own, so that a destroy cannot remove a binding that the marts had before.
    marts = {
      job_runner = compact([for target in local.config.targets : target.project])
      reservation_user = flatten([
        [for target in local.config.targets : target.path.project if target.path != null],
        # Google asks for this to name `none` too, without saying in which project.
        [
          for target in local.config.targets : [local.config.admin_project, local.config.mart_job_projects]
          if target.reservation == "none"
        ],
      ])
    }
  }

  # Account => role => datasets.
  dataset_roles = {
    lineage = {
      state_writer = local.state.unused
    }
    report = {
      state_writer = local.state.unused
      state_reader = local.state.slack
      table_reader = local.config.audit_log[*].dataset
    }
    views = {
      state_writer = concat(local.state.views, local.key_datasets)
      state_reader = local.state.slack
      # BigQuery lets only a reader of a table write a view on it. The log is for `views readers`.
      table_reader = concat(local.config.views[*].source, local.config.audit_log[*].dataset)
      view_writer  = local.view_datasets
      # Whoever may edit an access list can grant anything on the dataset, so of the sources only
      # those with `authorize: view` have this.
      view_authorizer = concat([for view in local.config.views : view.source if view.authorize == "view"], local.key_datasets)
    }
    worker = {
      state_writer  = concat(local.state.purge, local.erasure_state)
      list_dropper  = local.state.erasure_register
      state_reader  = concat(local.state.purge_requests, local.state.unused, local.state.slack, local.config.backup_dataset[*])
      table_reader  = local.config.purge_datasets
      row_eraser    = local.config.purge_datasets
      backup_writer = local.config.backup_dataset[*]
    }
    purge = {
      state_writer  = concat(local.state.purge, local.state.purge_requests, local.erasure_state)
      list_dropper  = local.state.erasure_register
      state_reader  = concat(local.state.unused, local.state.slack)
      table_reader  = setunion(local.config.purge_datasets, local.config.backup_dataset[*], local.config.audit_log[*].dataset)
      row_eraser    = local.config.purge_datasets
      backup_writer = local.config.backup_dataset[*]
      backup_keeper = local.config.backup_dataset[*]
    }
    # They can neither change a row nor read or drop a backup.
    requesters = {
      state_writer  = concat(local.state.purge_requests, local.erasure_state)
      list_dropper  = local.state.erasure_register
      state_reader  = concat(local.state.purge, local.state.unused, local.state.slack)
      table_reader  = setunion(local.config.purge_datasets, local.config.audit_log[*].dataset)
      table_creator = concat(local.state.purge, local.config.backup_dataset[*])
    }
    pricing = {
      state_writer = local.state.pricing
      # The ledger adds what retirements saved, and advice leaves their candidates out.
      state_reader = concat(local.state.unused, local.state.slack)
    }
    # A click in this dataset may be an approval, so nobody else writes here.
    slack = {
      click_appender = local.state.slack
    }
    marts = {
      state_reader = local.state.pricing
    }
  }

  # Account => role => tables.
  table_roles = {
    purge = {
      state_reader = local.other_directories
    }
    requesters = {
      state_reader = local.other_directories
      # Not the findings, the recounts or the checked approvals, on which a receipt rests.
      state_appender = [
        for pair in setproduct(local.state.purge, concat(
          ["deletions", "erasures", "handovers", "posts", "runs", "sightings"],
          local.config.slack_actions ? ["questions", "rulings"] : [],
        )) : merge(local.dataset_ids[pair[0]], { table = pair[1] })
      ]
      id_keeper = [for name in local.config.backup_dataset[*] : merge(local.dataset_ids[name], { table = "identifiers" })]
    }
    # A mart records that an edition refused it, so that its next run goes elsewhere.
    marts = {
      state_appender = [for name in local.state.pricing : merge(local.dataset_ids[name], { table = "refusals" })]
    }
  }
}
