SELECT
  SPLIT(resource, '/')[SAFE_OFFSET(1)] AS project,
  DATE(logged_at) AS day,
  COUNT(*) AS entries,
  LOGICAL_OR(resource LIKE '%/tables/%') AS has_table_entries
FROM (
{% include "audit_entries.sql" %}
)
-- Entries in the legacy format have other method names, and nothing that we read.
WHERE STARTS_WITH(method, 'google.cloud.bigquery.')
GROUP BY project, day
