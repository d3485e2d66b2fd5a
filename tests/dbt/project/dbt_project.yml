name: shop
profile: shop
flags:
  send_anonymous_usage_stats: false
  version_check: false
  use_colors: false

models:
  shop:
    staging:
      +schema: staging
      +materialized: view
    marts:
      +materialized: table
      +persist_docs: {relation: true, columns: true}

seeds:
  +schema: staging
