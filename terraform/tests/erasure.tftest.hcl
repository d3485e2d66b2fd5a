mock_provider "google" {
  override_during = plan

  mock_resource "google_service_account" {
    defaults = {
      email  = "account@acme-ops.iam.gserviceaccount.com"
      member = "serviceAccount:account@acme-ops.iam.gserviceaccount.com"
    }
  }
}

run "only_those_who_purge_reach_the_register" {
  command = plan

  variables {
    project_number  = "123456789012"
    config_file     = "tests/configs/erasure.yaml"
    purge_operators = ["group:privacy@example.com"]
    status_readers  = ["group:data@example.com"]
  }

  assert {
    condition = [for name in keys(google_bigquery_dataset_access.grant) : split(" ", name)[2] if startswith(name, "acme-ops.bq_steward_erasure_register state_writer")] == [
      "purge", "worker",
    ]
    error_message = "The operators and the worker write the register."
  }

  assert {
    condition     = contains(keys(google_project_iam_member.grant), "acme-crm roles/bigquery.metadataViewer worker")
    error_message = "The worker maps each of erasure.projects."
  }

  assert {
    condition     = join(",", keys(google_project_iam_member.table_grant)) == "crm.users state_reader purge"
    error_message = "Operators read a directory outside purge.datasets, and nothing beside it."
  }

  assert {
    condition = alltrue([
      for grant in google_project_iam_member.status_reader :
      strcontains(grant.condition[0].expression, "bq_steward_erasure/") && !strcontains(grant.condition[0].expression, "register")
    ])
    error_message = "Readers of the status see the requests, and no hash."
  }
}
