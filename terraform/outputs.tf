output "service_accounts" {
  description = "The account of each function. Share a rules Sheet with view-sync's."
  value       = { for name, function in merge(local.functions, local.slack_actions) : name => google_service_account.account[function.account].email }
}

output "purge_account" {
  description = "What operators pass to --impersonate."
  value       = try(google_service_account.account["purge"].email, null)
}

output "topics" {
  description = "The topic of each function."
  value       = { for name, subscription in google_pubsub_subscription.push : name => subscription.topic }
}

output "route_url" {
  description = "Answers GET ?table=PROJECT.DATASET.TABLE for pricing.principals."
  value       = contains(local.config.jobs, "pricing") ? "${local.deployed["pricing-router"].service_config[0].uri}/route" : null
}

output "slack_request_url" {
  description = "The Slack app's request URL for interactivity, with `slack: {actions: true}`."
  value       = one([for function in module.slack_actions.functions : function.service_config[0].uri])
}

output "run_now" {
  description = "The command that starts each job at once."
  value = {
    for job, schedule in google_cloud_scheduler_job.run :
    job => "gcloud scheduler jobs run ${schedule.name} --project ${local.project} --location ${local.region}"
  }
}
