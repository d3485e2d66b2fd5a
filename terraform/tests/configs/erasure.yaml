project: acme-ops
purge:
  datasets: [acme.analytics]
  backup_dataset: acme-ops.purge_backup
erasure:
  projects: [acme, acme-crm]
  identifiers:
    user_id: {columns: [user_id]}
    email: {columns: [email]}
  directories: [acme-crm.crm.users, acme.analytics.logins]
