project: acme
location: US
audit_log: acme.audit.cloudaudit_googleapis_com_data_access
slack:
  channel: C0123456789
  actions: true
  reviewers: [privacy@example.com]
  teams: {growth: [growth-lead@example.com]}

unused:
  projects: [acme]
  ignore_principals: [scanner@acme.iam.gserviceaccount.com]
  keep: ["acme.finance.*"]
  owners: {"acme.*.*beacon*": web, acme.reporting: web, "acme.*.ab_*": growth, acme.marts: bi}
  contacts: {web: C0WEB000001, growth: C0GROWTH001, bi: C0BI0000001}

views:
  - source: acme.crm
    full: acme.crm_full
    restricted: acme.crm_safe
    rules: pii.csv
    new_columns: hold
    scan_values: true

purge:
  datasets: [acme.analytics, acme.crm, acme.shop]
  backup_dataset: acme.purge_backup
  approvers: [privacy@example.com, counsel@example.com]

erasure:
  identifiers:
    user_id: {columns: [user_id, customer_id]}
    email: {columns: [email], ignore_case: true}
    device: {columns: [user_pseudo_id]}
  directories: [acme.shop.accounts]
  redact: {acme.shop.invoices: [name]}

pricing:
  principals: [marts@acme.iam.gserviceaccount.com]
  job_projects: [acme]
  default: enterprise
  targets:
    on_demand: {project: acme-on-demand}
    standard: {project: acme-standard, max_slots: 1600}
    enterprise: {project: acme-enterprise, baseline_slots: 200, max_slots: 2000}
