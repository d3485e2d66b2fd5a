variable "functions" {
  description = "One function by its name, or none if its job is off."
  type = map(object({
    project        = string
    region         = string
    name           = string
    job            = string
    build_account  = string
    repository     = string
    zip            = object({ bucket = string, object = string })
    account        = string
    memory         = string
    instances      = number
    serves_lookups = bool
    environment    = map(string)
    slack_secret   = object({ project = string, name = string, version = string })
    signing_secret = optional(object({ project = string, name = string, version = string }))
    warm_instances = optional(number, 0)
    timeout        = optional(number, 600)
    # Of one that serves lookups.
    concurrency = optional(number, 8)
  }))
}

resource "google_cloudfunctions2_function" "function" {
  for_each = var.functions

  project     = each.value.project
  location    = each.value.region
  name        = each.value.name
  description = "bq-steward's ${each.key}"
  labels      = { bq-steward = each.value.job }

  build_config {
    runtime           = "python313"
    entry_point       = "main"
    service_account   = "projects/${each.value.project}/serviceAccounts/${each.value.build_account}"
    docker_repository = each.value.repository

    source {
      storage_source {
        bucket = each.value.zip.bucket
        object = each.value.zip.object
      }
    }
  }

  service_config {
    service_account_email = each.value.account
    available_memory      = each.value.memory
    timeout_seconds       = each.value.timeout
    min_instance_count    = each.value.warm_instances
    max_instance_count    = each.value.instances
    environment_variables = merge({ BQ_STEWARD_CONFIG = "config/steward.yaml" }, each.value.environment)

    ingress_settings                 = each.value.serves_lookups ? "ALLOW_ALL" : "ALLOW_INTERNAL_ONLY"
    max_instance_request_concurrency = each.value.serves_lookups ? each.value.concurrency : 1
    # Cloud Run takes concurrent requests only on a whole CPU.
    available_cpu = each.value.serves_lookups ? "1" : null

    dynamic "secret_environment_variables" {
      for_each = {
        for key, secret in { SLACK_BOT_TOKEN = each.value.slack_secret, SLACK_SIGNING_SECRET = each.value.signing_secret } :
        key => secret if secret != null
      }
      iterator = secret

      content {
        key        = secret.key
        project_id = secret.value.project
        secret     = secret.value.name
        version    = secret.value.version
      }
    }
  }
}

output "functions" {
  description = "The same, deployed."
  value       = google_cloudfunctions2_function.function
}
