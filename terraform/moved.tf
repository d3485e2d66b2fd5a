# Where earlier releases had these, so that an upgrade replaces nothing.

moved {
  from = google_cloudfunctions2_function.function["lineage-scan"]
  to   = module.lineage_scan.google_cloudfunctions2_function.function["lineage-scan"]
}

moved {
  from = google_cloudfunctions2_function.function["usage-report"]
  to   = module.usage_report.google_cloudfunctions2_function.function["usage-report"]
}

moved {
  from = google_cloudfunctions2_function.function["view-sync"]
  to   = module.view_sync.google_cloudfunctions2_function.function["view-sync"]
}

moved {
  from = google_cloudfunctions2_function.function["shard-purge-worker"]
  to   = module.shard_purge_worker.google_cloudfunctions2_function.function["shard-purge-worker"]
}

moved {
  from = google_cloudfunctions2_function.function["pricing-router"]
  to   = module.pricing_router.google_cloudfunctions2_function.function["pricing-router"]
}
