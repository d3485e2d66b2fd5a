module "steward" {
  source = "../.."

  config_file    = "${path.module}/steward.yaml"
  project_number = "123456789012"
  slack_secret   = "slack-bot-token"
  alerts         = { emails = ["data-platform@example.com"] }
  audit_sink     = { parents = ["projects/acme"] }
}

output "steward" {
  description = "The accounts, the topics, and the command that starts the scan."
  value       = module.steward
}
