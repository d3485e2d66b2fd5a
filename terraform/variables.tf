variable "config_file" {
  description = "The path of steward.yaml. It decides which jobs are deployed and what they may touch."
  type        = string

  validation {
    condition     = can(keys(yamldecode(file(var.config_file))))
    error_message = "config_file must name a UTF-8 YAML file of keys and values. `bq-steward doctor` names the line at fault."
  }
}

variable "project_number" {
  description = "The number of steward.yaml's `project`, which names its Pub/Sub service agent."
  type        = string

  validation {
    condition     = can(regex("^[0-9]+$", var.project_number))
    error_message = "project_number is digits: gcloud projects describe PROJECT --format='value(projectNumber)'."
  }
}

variable "region" {
  description = "Where the functions and schedules run. Default: us-central1 for the location US, europe-west1 for EU, else the location. Set it if that region has no Cloud Scheduler."
  type        = string
  default     = null

  validation {
    condition     = can(regex("^[a-z]+-[a-z]+[0-9]+$", coalesce(var.region, local.nearest_region)))
    error_message = "region must be a Google Cloud region, such as us-central1."
  }
}

variable "slack_secret" {
  description = "The Secret Manager secret that holds the Slack bot token: NAME in the configured project, or projects/P/secrets/NAME, with an optional /versions/N. It is required with `slack`, and must have a version."
  type        = string
  default     = null

  validation {
    condition     = var.slack_secret != null || !local.config.uses_slack
    error_message = "steward.yaml has a slack section: set slack_secret to the name of the secret that holds the token."
  }

  validation {
    condition     = var.slack_secret == null || can(regex(local.secret_pattern, var.slack_secret)) && !can(regex("^xox.-", var.slack_secret))
    error_message = "slack_secret names a secret, as NAME or projects/P/secrets/NAME. It is never the token itself."
  }
}

variable "slack_signing_secret" {
  description = "With `slack: {actions: true}`, the Secret Manager secret that holds the Slack app's signing secret, named as slack_secret is."
  type        = string
  default     = null

  validation {
    condition     = var.slack_signing_secret != null || !local.config.slack_actions
    error_message = "steward.yaml has slack.actions: set slack_signing_secret to the name of the secret that holds the app's signing secret."
  }

  validation {
    condition     = var.slack_signing_secret == null || can(regex(local.secret_pattern, var.slack_signing_secret)) && !can(regex("^[0-9a-f]{32}$", var.slack_signing_secret))
    error_message = "slack_signing_secret names a secret, as NAME or projects/P/secrets/NAME. It is never the signing secret itself."
  }
}

variable "slack_public_invoker" {
  description = "Lets allUsers invoke slack-actions, as Slack needs. Where an organization policy forbids that, set it to false and switch the service's invoker check off yourself."
  type        = bool
  default     = true
  nullable    = false
}

variable "schedules" {
  description = "When each job runs: five cron fields, in steward.yaml's time zone."
  type = object({
    unused  = optional(string, "0 6 1 * *")
    notices = optional(string, "0 9 * * *")
    views   = optional(string, "0 5 * * *")
    purge   = optional(string, "15 * * * *")
    pricing = optional(string, "0 4 * * *")
  })
  default  = {}
  nullable = false

  validation {
    condition = alltrue([
      for schedule in values(var.schedules) :
      can(regex(local.cron_pattern, schedule)) && !can(regex(local.cron_never, schedule)) &&
      alltrue([for ends in regexall("([0-9]+)-([0-9]+)", schedule) : tonumber(ends[0]) <= tonumber(ends[1])])
    ])
    error_message = "A schedule is five cron fields (minute, hour, day, month, weekday) that name a time which comes, such as \"0 6 1 * *\"."
  }
}

variable "daily_labels" {
  description = "Lets the daily run put a notice's label on its table and take it off. That needs bigquery.tables.update in `unused.projects`."
  type        = bool
  default     = true
  nullable    = false
}

variable "audit_sink" {
  description = "Routes the audit log of these projects, folders or organizations into steward.yaml's `audit_log`. Each parent is projects/ID, folders/N or organizations/N. Leave it out to use a table that exists."
  type = object({
    parents        = set(string)
    retention_days = optional(number, 400)
  })
  default = null

  validation {
    condition = try(length(var.audit_sink.parents) > 0 && alltrue([
      for parent in var.audit_sink.parents : can(regex("^(projects/[^/]+|(folders|organizations)/[0-9]+)$", parent))
    ]), var.audit_sink == null)
    error_message = "audit_sink.parents lists projects/ID, folders/NUMBER or organizations/NUMBER."
  }

  validation {
    condition     = var.audit_sink == null || try(local.config.audit_log.table, "") == "cloudaudit_googleapis_com_data_access"
    error_message = "A sink chooses its table's name: set audit_log in steward.yaml to PROJECT.DATASET.cloudaudit_googleapis_com_data_access."
  }

  validation {
    condition     = try(var.audit_sink.retention_days >= min(local.config.lookback_days + 2, 35), true)
    error_message = "audit_sink.retention_days must be 35 or more, or exceed unused.lookback_days by at least 2: otherwise days leave the log before a monthly scan has read them."
  }

  validation {
    condition = try(
      anytrue([for parent in var.audit_sink.parents : !startswith(parent, "projects/")]) ||
      alltrue([for project in local.config.table_projects : contains(var.audit_sink.parents, "projects/${project}")]),
      true,
    )
    error_message = "A read is logged in the table's project: audit_sink.parents must cover each of unused.projects."
  }
}

variable "record_lineage" {
  description = "Whether to enable the Data Lineage API, which Google bills for, in every project whose jobs the unused scan reads."
  type        = bool
  default     = true
  nullable    = false
}

variable "hash_key" {
  description = "Whether view-sync gets a dataset for the key of `show_as: hash`. A rules file with that heading turns it on too; a Sheet cannot."
  type        = bool
  default     = false
  nullable    = false
}

variable "view_readers" {
  description = "Who may query each full or restricted view dataset, such as {\"acme.crm_safe\" = [\"group:analysts@example.com\"]}."
  type        = map(set(string))
  default     = {}
  nullable    = false

  validation {
    condition     = length(setsubtract(keys(var.view_readers), local.view_datasets)) == 0
    error_message = "The keys of view_readers are the view datasets of steward.yaml: ${join(", ", local.view_datasets)}."
  }

  validation {
    condition     = alltrue(flatten([for members in var.view_readers : [for member in members : can(regex(local.member_pattern, member))]]))
    error_message = "A reader is group:ADDRESS, user:ADDRESS or serviceAccount:ADDRESS."
  }
}

variable "view_sync_publishers" {
  description = "Who may start a view sync by publishing to its topic, such as an ingest pipeline."
  type        = set(string)
  default     = []
  nullable    = false

  validation {
    condition     = alltrue([for member in var.view_sync_publishers : can(regex(local.member_pattern, member))])
    error_message = "A publisher is group:ADDRESS, user:ADDRESS or serviceAccount:ADDRESS."
  }
}

variable "admins" {
  description = "Who may run the command as the account of the unused, views or pricing job, with --impersonate."
  type        = set(string)
  default     = []
  nullable    = false

  validation {
    condition     = alltrue([for member in var.admins : can(regex(local.member_pattern, member))])
    error_message = "An admin is group:ADDRESS, user:ADDRESS or serviceAccount:ADDRESS."
  }
}

variable "status_readers" {
  description = "Who may run `bq-steward status` as themselves. They see the purge's health, but no plan."
  type        = set(string)
  default     = []
  nullable    = false

  validation {
    condition     = alltrue([for member in var.status_readers : can(regex(local.member_pattern, member))])
    error_message = "A reader of the status is group:ADDRESS, user:ADDRESS or serviceAccount:ADDRESS."
  }
}

variable "purge_requesters" {
  description = "Who may plan, approve and hand over purges and restores under their own names, with no right to change the data. Include each of purge.approvers."
  type        = set(string)
  default     = []
  nullable    = false

  validation {
    condition     = alltrue([for member in var.purge_requesters : can(regex(local.member_pattern, member))])
    error_message = "A requester is group:ADDRESS, user:ADDRESS or serviceAccount:ADDRESS."
  }
}

variable "purge_operators" {
  description = "Who may impersonate the purge account, and so plan, apply and restore purges."
  type        = set(string)
  default     = []
  nullable    = false

  validation {
    condition     = alltrue([for member in var.purge_operators : can(regex(local.member_pattern, member))])
    error_message = "An operator is group:ADDRESS, user:ADDRESS or serviceAccount:ADDRESS."
  }

  validation {
    condition     = length(var.purge_operators) + length(var.purge_requesters) > 0 || !contains(local.config.jobs, "purge")
    error_message = "steward.yaml has a purge section: name who may purge in purge_operators or purge_requesters."
  }
}

variable "mart_data_projects" {
  description = "Further projects that hold tables which the marts read or write. The router reads their metadata to learn whether Standard edition can run a mart."
  type        = set(string)
  default     = []
  nullable    = false
}

# Its validation is its use.
# tflint-ignore: terraform_unused_declarations
variable "slot_quota" {
  description = "An admin project's quota of slots in steward.yaml's location, if Google has raised it."
  type        = number
  default     = null

  validation {
    condition = alltrue([for slots in local.slots_reserved : slots <= coalesce(var.slot_quota, local.default_slot_quota)])
    error_message = format(
      "The reservations may grow to %s, and BigQuery's quota \"Total number of slots\" is %d for a project in %s. Lower max_slots under pricing.targets, or have Google raise the quota and set slot_quota to it.",
      join(" and ", [for project, slots in local.slots_reserved : "${slots} slots in ${project}"]),
      coalesce(var.slot_quota, local.default_slot_quota),
      local.config.location,
    )
  }
}

variable "existing_datasets" {
  description = "State, backup, audit or view datasets, as PROJECT.DATASET, that exist already. They get their grants, and are not created."
  type        = set(string)
  default     = []
  nullable    = false

  validation {
    condition     = length(setsubtract(var.existing_datasets, keys(local.own_datasets))) == 0
    error_message = "existing_datasets may list: ${join(", ", keys(local.own_datasets))}."
  }
}

variable "alerts" {
  description = "Who hears of alerts: email addresses, and the full names of Cloud Monitoring notification channels that exist."
  type = object({
    emails   = optional(set(string), [])
    channels = optional(list(string), [])
  })
  default  = {}
  nullable = false
}
