locals {
  channels = concat(var.alerts.channels, [for channel in google_monitoring_notification_channel.email : channel.name])

  metric_prefix = replace(local.prefix, "-", "_")
  daily_runs    = toset([for job in keys(local.runs) : job if endswith(var.schedules[job], " * * *")])

  # An alert can look back up to 25 hours, which spans the gap between daily runs. A rarer job is late
  # when its schedule fired at least 6 hours ago and no run has ended since.
  successes = {
    for job, metric in google_logging_metric.succeeded :
    job => "sum(increase(logging_googleapis_com:user_${metric.name}{monitored_resource=\"cloud_run_revision\"}[24h30m])) > 0"
  }
  late = merge(
    { for job in local.daily_runs : job => "absent(${local.successes[job]})" },
    {
      for job, metric in google_logging_metric.started :
      job => "(sum(increase(logging_googleapis_com:user_${metric.name}{monitored_resource=\"cloud_scheduler_job\"}[18h] offset 6h)) > 0) unless (${local.successes[job]})"
    },
  )
}

resource "google_monitoring_notification_channel" "email" {
  for_each = var.alerts.emails

  project      = local.project
  display_name = "${local.prefix}: ${each.key}"
  type         = "email"
  labels       = { email_address = each.key }
  # Otherwise an address cannot be removed while the policies still name it.
  force_delete = true

  depends_on = [google_project_service.api]
}

resource "google_monitoring_alert_policy" "dead_letters" {
  project               = local.project
  display_name          = "${local.prefix}: a message was given up on"
  combiner              = "OR"
  severity              = "ERROR"
  notification_channels = local.channels

  conditions {
    display_name = "Dead letters are waiting"

    condition_threshold {
      filter = join(" AND ", [
        "resource.type=\"pubsub_subscription\"",
        "resource.labels.subscription_id=\"${google_pubsub_subscription.dead_letters.name}\"",
        "metric.type=\"pubsub.googleapis.com/subscription/num_undelivered_messages\"",
      ])
      comparison      = "COMPARISON_GT"
      threshold_value = 0
      duration        = "0s"

      aggregations {
        alignment_period   = "300s"
        per_series_aligner = "ALIGN_MAX"
      }
    }
  }

  documentation {
    content = "A function kept failing on a message, and its log says why. Mend the cause, run the job again, then clear the messages: `gcloud pubsub subscriptions pull ${google_pubsub_subscription.dead_letters.name} --project ${local.project} --limit 1000 --auto-ack`."
  }
}

resource "google_monitoring_alert_policy" "errors" {
  project               = local.project
  display_name          = "${local.prefix}: a function failed"
  combiner              = "OR"
  severity              = "ERROR"
  notification_channels = local.channels

  conditions {
    display_name = "A function logged an error or timed out"

    condition_matched_log {
      # Cloud Run logs every 5xx as an error, and most of ours only ask Pub/Sub to try again.
      filter = join(" AND ", [
        "resource.type=\"cloud_run_revision\"",
        "resource.labels.service_name=(${join(" OR ", [for function in merge(local.deployed, module.slack_actions.functions) : "\"${function.name}\""])})",
        "severity>=ERROR",
        "(NOT log_id(\"run.googleapis.com/requests\") OR httpRequest.status=504)",
      ])
    }
  }

  alert_strategy {
    auto_close = "86400s"

    notification_rate_limit {
      period = "3600s"
    }
  }

  documentation {
    content = "The log entry names the cause. `bq-steward doctor` checks the configuration and the permissions."
  }
}

resource "google_logging_metric" "succeeded" {
  for_each = local.runs

  project     = local.project
  name        = "${local.metric_prefix}_${each.key}_succeeded"
  description = "Steps of bq-steward's ${each.key} job that succeeded and left no work to follow"
  filter = join(" AND ", compact([
    "resource.type=\"cloud_run_revision\"",
    "resource.labels.service_name=\"${local.deployed[each.value.last].name}\"",
    "jsonPayload.outcome=\"done\"",
    "jsonPayload.published=0",
    # usage-report's daily run must not stand in for a scan.
    "NOT jsonPayload.kind:\"daily\"",
    # Nor a ruling on a click for any run.
    local.config.slack_actions ? "NOT jsonPayload.kind:\"clicked\"" : "",
  ]))
}

resource "google_logging_metric" "started" {
  for_each = setsubtract(keys(local.runs), local.daily_runs)

  project     = local.project
  name        = "${local.metric_prefix}_${each.key}_started"
  description = "Attempts of Cloud Scheduler to start bq-steward's ${each.key} job"
  filter = join(" AND ", [
    "resource.type=\"cloud_scheduler_job\"",
    "resource.labels.job_id=\"${google_cloud_scheduler_job.run[each.key].name}\"",
    "log_id(\"cloudscheduler.googleapis.com/executions\")",
  ])
}

resource "google_monitoring_alert_policy" "late" {
  for_each = local.runs

  project               = local.project
  display_name          = "${local.prefix}: the ${each.key} job has not succeeded in time"
  combiner              = "OR"
  severity              = "WARNING"
  notification_channels = local.channels

  conditions {
    display_name = "No run has ended"

    condition_prometheus_query_language {
      query               = local.late[each.key]
      evaluation_interval = "300s"
      # Monitoring learns of a new log metric minutes after it is created.
      disable_metric_validation = true
    }
  }

  documentation {
    content = "Read the log of ${local.deployed[each.value.first].name}, then run the job again: `gcloud scheduler jobs run ${google_cloud_scheduler_job.run[each.key].name} --project ${local.project} --location ${local.region}`."
  }
}
