# A run spoils several variables at once, and passes only if each of them is refused.

mock_provider "google" {}

variables {
  config_file    = "examples/minimal/steward.yaml"
  project_number = "123456789012"
  slack_secret   = "slack"
}

run "too_little" {
  command         = plan
  expect_failures = [var.schedules, var.slack_secret, var.audit_sink]

  variables {
    schedules    = { unused = "0 6 1 *" }
    slack_secret = null
    audit_sink   = { parents = ["projects/acme"], retention_days = 30 }
  }
}

run "the_wrong_kind_of_value" {
  command         = plan
  expect_failures = [var.schedules, var.slack_secret, var.project_number, var.region, var.existing_datasets]

  variables {
    schedules         = { views = "0 24 * * *" }
    slack_secret      = "xoxb-1-2-3"
    project_number    = "acme-ops"
    region            = "US"
    existing_datasets = ["acme.crm"]
  }
}

run "names_that_miss" {
  command         = plan
  expect_failures = [var.schedules, var.audit_sink, var.view_readers]

  variables {
    schedules    = { unused = "0 6 30 2 *" }
    audit_sink   = { parents = ["projects/acme-ops"] }
    view_readers = { "acme.crm" = ["group:analysts@example.com"] }
  }
}

run "everybody_or_nobody" {
  command         = plan
  expect_failures = [var.schedules, var.view_readers, var.view_sync_publishers, var.purge_operators]

  variables {
    config_file          = "examples/complete/steward.yaml"
    schedules            = { purge = "0 18-6 * * *" }
    view_readers         = { "acme.crm_full" = ["allUsers"] }
    view_sync_publishers = ["allAuthenticatedUsers"]
    purge_operators      = []
  }
}

run "more_slots_than_the_region_allows" {
  command         = plan
  expect_failures = [var.slot_quota, var.admins]

  variables {
    config_file = "tests/configs/default_slots.yaml"
    admins      = ["allUsers"]
  }
}
