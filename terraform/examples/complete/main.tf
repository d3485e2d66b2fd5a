module "steward" {
  source = "../.."

  config_file    = "${path.module}/steward.yaml"
  project_number = "123456789012"
  region         = "us-east1"
  slack_secret   = "slack-bot-token"
  schedules      = { views = "30 5 * * *" }
  admins         = ["group:data-platform@example.com"]
  status_readers = ["group:data-on-call@example.com"]
  alerts         = { emails = ["data-platform@example.com"] }

  audit_sink = {
    parents        = ["folders/345678901234"]
    retention_days = 200
  }

  view_readers = {
    "acme.crm_full"     = ["group:privacy@example.com"]
    "acme.crm_safe"     = ["group:analysts@example.com"]
    "acme.support_safe" = ["group:analysts@example.com"]
  }
  view_sync_publishers = ["serviceAccount:ingest@acme.iam.gserviceaccount.com"]

  # With purge.approvers in steward.yaml, it takes two of them to erase anything.
  purge_requesters = ["group:privacy-desk@example.com", "user:dpo@example.com"]
  purge_operators  = ["group:privacy@example.com"]
}

output "steward" {
  description = "The accounts, the topics, the route URL, and the commands that start each job."
  value       = module.steward
}
