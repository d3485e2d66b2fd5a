locals {
  repository = "${path.module}/.."

  # Path in the zip => file. A function gets its own job's package and the layers under it.
  sources = {
    for name, function in merge(local.functions, local.slack_actions) : name => merge(
      { for file in ["main.py", "requirements.txt"] : file => "${local.repository}/functions/${name}/${file}" },
      {
        for file in setunion(
          ["bq_steward/__init__.py"],
          fileset("${local.repository}/shared", "bq_steward/{runtime,warehouse,ledger,${try(function.package, function.job)}}/**/*.{py,sql}"),
          # The worker's sweep also watches for erased people.
          [for file in fileset("${local.repository}/shared", "bq_steward/erasure/**/*.{py,sql}") : file if function.job == "purge"],
        ) : file => "${local.repository}/shared/${file}"
      },
      { "config/steward.yaml" = var.config_file },
      { for file in local.config.rules_files : "config/${file}" => "${dirname(var.config_file)}/${file}" if function.job == "views" },
    )
  }

  # A bucket cannot move, so another region needs another name.
  bucket = "bq-steward-${var.project_number}-${local.prefix_hash}-${local.region}"
}

# Zipping contents, not a folder, leaves out times and modes: equal sources give equal bytes.
data "archive_file" "source" {
  for_each = local.sources

  type             = "zip"
  output_path      = "${path.root}/.terraform/${local.bucket}/${each.key}.zip"
  output_file_mode = "0644"

  dynamic "source" {
    for_each = each.value

    content {
      filename = source.key
      content  = file(source.value)
    }
  }
}

resource "google_storage_bucket" "source" {
  project                     = local.project
  name                        = local.bucket
  location                    = upper(local.region)
  labels                      = { bq-steward = "source" }
  uniform_bucket_level_access = true
  public_access_prevention    = "enforced"

  depends_on = [google_project_service.api]
}

resource "google_storage_bucket_object" "source" {
  for_each = data.archive_file.source

  bucket = google_storage_bucket.source.name
  # A function is rebuilt only when its object's name changes.
  name   = "${each.key}-${each.value.output_sha256}.zip"
  source = each.value.output_path

  lifecycle {
    create_before_destroy = true
  }
}

resource "google_artifact_registry_repository" "images" {
  project       = local.project
  location      = local.region
  repository_id = "${local.prefix}-images"
  format        = "DOCKER"
  description   = "The images of bq-steward's functions"
  labels        = { bq-steward = "images" }

  cleanup_policies {
    id     = "superseded"
    action = "DELETE"

    condition {
      tag_state  = "UNTAGGED"
      older_than = "2592000s"
    }
  }

  depends_on = [google_project_service.api]
}

resource "google_artifact_registry_repository_iam_member" "build" {
  project    = local.project
  location   = local.region
  repository = google_artifact_registry_repository.images.name
  role       = "roles/artifactregistry.writer"
  member     = google_service_account.account["build"].member
}

resource "google_project_iam_member" "build_logs" {
  project = local.project
  role    = "roles/logging.logWriter"
  member  = google_service_account.account["build"].member
}

# The build reads a copy of the zip, in a bucket that Google makes during the first deployment.
resource "google_project_iam_member" "build_sources" {
  project = local.project
  role    = "roles/storage.objectViewer"
  member  = google_service_account.account["build"].member

  condition {
    title = "Function sources"
    expression = join(" || ", [
      for bucket in ["gcf-v2-sources-", "gcf-v2-uploads-", "run-sources-", local.bucket] :
      "resource.name.startsWith(\"projects/_/buckets/${bucket}\")"
    ])
  }
}
