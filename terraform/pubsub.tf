locals {
  pubsub_agent = "serviceAccount:service-${var.project_number}@gcp-sa-pubsub.iam.gserviceaccount.com"

  # Account => the functions to whose topics it publishes.
  publishes_to = {
    lineage = ["lineage-scan", "usage-report"]
    report  = ["usage-report"]
    views   = ["view-sync"]
    worker  = ["shard-purge-worker"]
    purge   = ["shard-purge-worker"]
    slack   = local.woken
  }
  publishers = merge(
    merge([
      for account, topics in local.publishes_to : {
        for topic in topics : "${topic} ${account}" => { topic = topic, member = google_service_account.account[account].member }
      } if contains(keys(local.accounts), account)
    ]...),
    {
      for member in var.view_sync_publishers : "view-sync ${member}" => { topic = "view-sync", member = member }
      if contains(local.config.jobs, "views")
    },
    { for member in local.requesters : "shard-purge-worker ${member}" => { topic = "shard-purge-worker", member = member } },
  )
}

resource "google_pubsub_topic" "function" {
  for_each = local.functions

  project = local.project
  name    = "${local.topic_prefix}-${each.key}"
  labels  = { bq-steward = each.value.job }

  depends_on = [google_project_service.api]
}

resource "google_pubsub_topic_iam_member" "publisher" {
  for_each = local.publishers

  project = local.project
  topic   = google_pubsub_topic.function[each.value.topic].name
  role    = "roles/pubsub.publisher"
  member  = each.value.member
}

# Not an Eventarc trigger, whose subscription has no dead letters and a deadline of its own.
resource "google_pubsub_subscription" "push" {
  for_each = local.functions

  project              = local.project
  name                 = "${local.topic_prefix}-${each.key}"
  topic                = "projects/${local.project}/topics/${google_pubsub_topic.function[each.key].name}"
  labels               = { bq-steward = each.value.job }
  ack_deadline_seconds = 600

  push_config {
    push_endpoint = local.deployed[each.key].service_config[0].uri

    oidc_token {
      service_account_email = google_service_account.account["push"].email
      audience              = local.deployed[each.key].service_config[0].uri
    }
  }

  retry_policy {
    minimum_backoff = "10s"
    maximum_backoff = "600s"
  }

  dead_letter_policy {
    dead_letter_topic     = "projects/${local.project}/topics/${google_pubsub_topic.dead_letters.name}"
    max_delivery_attempts = each.value.attempts
  }

  # By default 31 idle days delete a subscription, and the scan is monthly.
  expiration_policy {
    ttl = ""
  }

  depends_on = [google_cloud_run_v2_service_iam_member.push, google_service_account_iam_member.push_tokens]
}

resource "google_pubsub_topic" "dead_letters" {
  project = local.project
  name    = "${local.topic_prefix}-dead-letters"
  labels  = { bq-steward = "dead-letters" }

  depends_on = [google_project_service.api]
}

# A topic with no subscription drops what it is sent.
resource "google_pubsub_subscription" "dead_letters" {
  project                    = local.project
  name                       = google_pubsub_topic.dead_letters.name
  topic                      = "projects/${local.project}/topics/${google_pubsub_topic.dead_letters.name}"
  labels                     = { bq-steward = "dead-letters" }
  message_retention_duration = "604800s"

  expiration_policy {
    ttl = ""
  }
}

# Left alone, Google creates the service agent some time after Pub/Sub's first use.
resource "google_workload_identity_service_agent" "pubsub" {
  parent = "projects/${var.project_number}/locations/global/serviceProducers/pubsub.googleapis.com"

  depends_on = [google_project_service.api, terraform_data.grants_in_effect]
}

# A new account is unknown to IAM for a while, which building the functions outlasts.
resource "google_pubsub_topic_iam_member" "dead_letters" {
  project = local.project
  topic   = google_pubsub_topic.dead_letters.name
  role    = "roles/pubsub.publisher"
  member  = local.pubsub_agent

  depends_on = [google_workload_identity_service_agent.pubsub, google_cloud_run_v2_service_iam_member.push]
}

resource "google_pubsub_subscription_iam_member" "dead_letters" {
  for_each = google_pubsub_subscription.push

  project      = local.project
  subscription = each.value.name
  role         = "roles/pubsub.subscriber"
  member       = local.pubsub_agent
}

# In a project from before April 2021, the agent cannot sign a push without this.
resource "google_service_account_iam_member" "push_tokens" {
  service_account_id = "projects/${local.project}/serviceAccounts/${google_service_account.account["push"].email}"
  role               = "roles/iam.serviceAccountTokenCreator"
  member             = local.pubsub_agent

  depends_on = [google_pubsub_topic_iam_member.dead_letters]
}
