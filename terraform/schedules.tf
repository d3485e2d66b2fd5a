locals {
  # The function that begins each job's run, and the one that ends it.
  runs = {
    for job, run in {
      unused  = { first = "lineage-scan", last = "usage-report" }
      views   = { first = "view-sync", last = "view-sync" }
      purge   = { first = "shard-purge-worker", last = "shard-purge-worker" }
      pricing = { first = "pricing-router", last = "pricing-router" }
    } : job => run if contains(local.config.jobs, job)
  }

  # Each job's run, and the unused job's daily one, which follows its notices up.
  ticks = merge(
    { for job, run in local.runs : job => { job = job, to = run.first, data = "{}", what = "${job} job" } },
    {
      for job in keys(local.runs) : "notices" => {
        job  = job
        to   = "usage-report"
        data = jsonencode({ kind = "daily", version = 1 })
        what = "daily run for retirement notices"
      } if job == "unused"
    },
  )

  # The provider takes any text as a schedule, and Cloud Scheduler refuses it during the apply.
  cron_values = [
    "[0-5]?[0-9]",
    "[01]?[0-9]|2[0-3]",
    "0?[1-9]|[12][0-9]|3[01]",
    "0?[1-9]|1[0-2]|JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC",
    "[0-7]|SUN|MON|TUE|WED|THU|FRI|SAT",
  ]
  cron_items   = [for value in local.cron_values : "(\\*|(${value})(-(${value}))?)(/[1-9][0-9]?)?"]
  cron_pattern = "(?i)^${join(" ", [for item in local.cron_items : "${item}(,${item})*"])}$"
  cron_never   = "(?i)^\\S+ \\S+ (3[01] (0?2|FEB)|31 (0?[469]|11|APR|JUN|SEP|NOV)) \\*$"
}

resource "google_cloud_scheduler_job" "run" {
  for_each = local.ticks

  project     = local.project
  region      = local.region
  name        = "${local.prefix}-${each.key}"
  description = "Starts bq-steward's ${each.value.what}"
  schedule    = var.schedules[each.key]
  time_zone   = local.config.time_zone

  pubsub_target {
    topic_name = google_pubsub_subscription.push[each.value.to].topic
    data       = base64encode(each.value.data)
  }

  retry_config {
    retry_count = 3
  }

  # A run that began sooner would be refused, and reported as a permanent fault.
  depends_on = [
    google_bigquery_dataset_access.authorized,
    google_bigquery_dataset_access.grant,
    google_project_iam_member.grant,
    google_pubsub_topic_iam_member.publisher,
  ]
}
