# What the examples do not show. tests/terraform plans those with the real provider.

mock_provider "google" {
  override_during = plan

  mock_resource "google_service_account" {
    defaults = {
      email  = "account@acme-ops.iam.gserviceaccount.com"
      member = "serviceAccount:account@acme-ops.iam.gserviceaccount.com"
    }
  }
}

variables {
  project_number = "123456789012"
}

run "reservations_are_created_only_where_asked" {
  command = plan

  variables {
    config_file = "tests/configs/pricing.yaml"
  }

  assert {
    condition = {
      for model, each in google_bigquery_reservation.edition :
      model => "${each.project} ${each.edition} ${each.slot_capacity}+${sum(concat([0], each.autoscale[*].max_slots))}"
    } == { enterprise = "acme-admin ENTERPRISE 100+400", enterprise_plus = "acme-slots ENTERPRISE_PLUS 50+0" }
    error_message = "max_slots includes the baseline, and a reservation that exists is left alone."
  }

  assert {
    condition     = keys(google_bigquery_reservation_assignment.target) == ["enterprise"]
    error_message = "Only a target with a project is assigned."
  }

  assert {
    condition     = google_project_iam_member.grant["acme-slots reservation_user analyst@example.com"].member == "user:analyst@example.com"
    error_message = "A principal may name the reservations in its jobs."
  }

  assert {
    condition = alltrue([
      for project in ["acme-admin", "acme-enterprise"] : contains(keys(google_project_iam_member.grant), "${project} reservation_user analyst@example.com")
    ])
    error_message = "`reservation: none` needs the same permission."
  }

  assert {
    condition     = alltrue([for each in google_service_account.account : can(regex("^[a-z][a-z0-9-]{4,28}[a-z0-9]$", each.account_id))])
    error_message = "A long prefix with capitals must still give valid account ids."
  }

  assert {
    condition     = google_pubsub_topic.function["pricing-router"].name == "Warehouse-Steward-For-Production-pricing-router"
    error_message = "The topic keeps the whole prefix, as the library does."
  }

  assert {
    condition     = local.deployed["pricing-router"].location == "asia-northeast1"
    error_message = "The functions run beside the data."
  }

  assert {
    condition     = length(google_secret_manager_secret_iam_member.slack) == 0
    error_message = "Without Slack there is no secret."
  }
}

run "a_raised_quota_allows_more_slots_and_admins_need_an_api" {
  command = plan

  variables {
    config_file = "tests/configs/default_slots.yaml"
    slot_quota  = 3600
    admins      = ["user:analyst@example.com"]
  }

  assert {
    condition     = sum([for each in google_bigquery_reservation.edition : each.autoscale[0].max_slots]) == 3600
    error_message = "The reservations may take the whole quota."
  }

  assert {
    condition     = contains(keys(google_project_service.api), "acme-ops iamcredentials")
    error_message = "Impersonation goes through the IAM Credentials API."
  }
}

run "the_key_of_the_hashes_is_for_view_sync_alone" {
  command = plan

  variables {
    config_file = "tests/configs/views.yaml"
    hash_key    = true
  }

  assert {
    condition = [for name in keys(google_bigquery_dataset_access.grant) : name if strcontains(name, "_views_key")] == [
      "acme-ops.bq_steward_views_key state_writer views", "acme-ops.bq_steward_views_key view_authorizer views",
    ]
    error_message = "Only view-sync may make, read and authorize the key."
  }
}

run "sources_share_view_datasets_and_one_exists" {
  command = plan

  variables {
    config_file       = "tests/configs/views.yaml"
    existing_datasets = ["acme.full"]
    view_readers      = { "acme.full" = ["user:analyst@example.com"] }
  }

  assert {
    condition     = keys(google_bigquery_dataset.own) == ["acme-ops.bq_steward_views", "acme.safe"]
    error_message = "A dataset that exists is not created, and an empty section is off."
  }

  assert {
    condition     = keys(google_bigquery_dataset_access.authorized) == ["acme.crm acme.safe", "example.com:support.tickets acme.safe"]
    error_message = "Each source authorizes the datasets that the module creates."
  }

  assert {
    condition     = google_bigquery_dataset_access.view_reader["acme.full user:analyst@example.com"].user_by_email == "analyst@example.com"
    error_message = "A dataset that exists still gets its readers."
  }

  assert {
    condition     = !anytrue([for role in google_project_iam_custom_role.role : contains(role.permissions, "bigquery.datasets.setIamPolicy")])
    error_message = "With `authorize: dataset`, nobody may edit a source's access list."
  }

  assert {
    condition     = local.deployed["view-sync"].location == "europe-west1"
    error_message = "The functions of an EU warehouse stay in the EU."
  }
}

run "an_organization_sink_and_a_secret_elsewhere" {
  command = plan

  variables {
    config_file    = "examples/minimal/steward.yaml"
    slack_secret   = "projects/acme-secrets/secrets/slack/versions/3"
    audit_sink     = { parents = ["organizations/42"] }
    record_lineage = false
    schedules      = { unused = "*/30 6-8,20 * jan-jun MON" }
  }

  assert {
    condition     = google_logging_organization_sink.audit["organizations/42"].include_children
    error_message = "The sink must take in the organization's projects."
  }

  assert {
    condition = alltrue([
      for secret in local.deployed["usage-report"].service_config[0].secret_environment_variables :
      "${secret.project_id} ${secret.secret} ${secret.version}" == "acme-secrets slack 3"
    ]) && google_secret_manager_secret_iam_member.slack["usage-report"].project == "acme-secrets"
    error_message = "The secret is read, and granted, where it is."
  }

  assert {
    condition     = alltrue([for api in google_project_service.api : api.project == "acme-ops"])
    error_message = "record_lineage = false enables nothing in other projects."
  }
}

run "an_audit_table_that_exists_is_only_read" {
  command = plan

  variables {
    config_file  = "examples/minimal/steward.yaml"
    slack_secret = "slack"
  }

  assert {
    condition     = keys(google_bigquery_dataset.own) == ["acme-ops.bq_steward_unused"] && length(google_logging_project_sink.audit) == 0
    error_message = "Without audit_sink there is no sink and no dataset for it."
  }

  assert {
    condition     = google_bigquery_dataset_access.grant["acme-ops.audit table_reader report"].dataset_id == "audit"
    error_message = "usage-report must read the log."
  }
}
