project: acme
location: US
audit_log: acme.audit.cloudaudit_googleapis_com_data_access
slack: {channel: C0123456789}

unused:
  projects: [acme]
  ignore_principals: [scanner@acme.iam.gserviceaccount.com]
  keep: ["acme.finance.*"]
  owners: {"acme.*.*beacon*": web-analytics, "acme.*.ab_*": growth}
  contacts: {web-analytics: C0WEB000001, growth: C0GROWTH001}

views:
  - source: acme.crm
    full: acme.crm_full
    restricted: acme.crm_safe
    rules: pii.csv
    new_columns: hold

purge:
  datasets: [acme.analytics]
  backup_dataset: acme.purge_backup

pricing:
  principals: [marts@acme.iam.gserviceaccount.com]
  job_projects: [acme]
  default: enterprise
  targets:
    on_demand: {project: acme-on-demand}
    standard: {project: acme-standard, max_slots: 1600}
    enterprise: {project: acme-enterprise, baseline_slots: 200, max_slots: 2000}
