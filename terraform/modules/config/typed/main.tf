# Only a variable's type can fill in defaults.

variable "steward" {
  description = "The decoded steward.yaml. The type lists the keys that a deployment or a rule between keys depends on, with the library's defaults."
  type = object({
    project      = string
    location     = optional(string, "US")
    time_zone    = optional(string, "UTC")
    state_prefix = optional(string, "bq_steward")
    audit_log    = optional(string)
    slack = optional(object({
      channel   = string
      actions   = optional(bool, false)
      reviewers = optional(list(string), [])
      teams     = optional(map(list(string)), {})
    }))
    unused = optional(object({
      projects          = list(string)
      job_projects      = optional(list(string), [])
      lookback_days     = optional(number, 100)
      ignore_principals = optional(list(string), [])
      keep              = optional(list(string), [])
    }))
    views = optional(list(object({
      source     = string
      full       = string
      restricted = string
      rules      = string
      authorize  = optional(string, "dataset")

      include_views = optional(bool, false)
    })), [])
    purge = optional(object({
      datasets       = list(string)
      backup_dataset = string
      concurrency    = optional(number, 20)
    }))
    erasure = optional(object({
      projects    = optional(list(string), [])
      identifiers = map(object({ columns = list(string) }))
      directories = optional(list(string), [])
      exempt      = optional(map(string), {})
    }))
    pricing = optional(object({
      principals    = list(string)
      job_projects  = optional(list(string), [])
      admin_project = optional(string)
      default       = optional(string, "enterprise")
      pins          = optional(map(string), {})
      targets = optional(map(object({
        project        = optional(string)
        reservation    = optional(string)
        baseline_slots = optional(number, 0)
        max_slots      = optional(number)
        fluid_scaling  = optional(bool, false)
        create         = optional(bool)
      })), {})
    }))
  })
}

output "steward" {
  description = "The same, with its defaults."
  value       = var.steward
}
