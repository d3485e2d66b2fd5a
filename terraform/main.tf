module "config" {
  source = "./modules/config"

  steward = yamldecode(file(var.config_file))
  text    = file(var.config_file)
  name    = basename(var.config_file)
  folder  = dirname(var.config_file)
}

locals {
  config  = module.config.config
  project = local.config.project

  nearest_region = lookup({ us = "us-central1", eu = "europe-west1" }, lower(local.config.location), lower(local.config.location))
  region         = coalesce(var.region, local.nearest_region)

  # The library derives the same topic names.
  topic_prefix = replace(local.config.state_prefix, "_", "-")

  # A service account's id is the tightest name: 30 lower-case characters, of which we add 8.
  prefix_hash = substr(sha256(local.config.state_prefix), 0, 6)
  prefix = (
    can(regex("^[a-z0-9-]{1,22}$", local.topic_prefix)) ? local.topic_prefix :
    "${lower(substr(local.topic_prefix, 0, 15))}-${local.prefix_hash}"
  )

  member_pattern = "^(group|user|serviceAccount):[^@\\s]+@[^@\\s]+$"
}
