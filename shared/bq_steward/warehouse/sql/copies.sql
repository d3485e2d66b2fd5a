{% for region in regions %}
{% if not loop.first %}
UNION ALL
{% endif %}
SELECT
  kind, table_catalog, table_schema, table_name,
  base_table_catalog, base_table_schema, base_table_name, taken, created, option_value
FROM (
  SELECT
    'snapshot' AS kind, table_catalog, table_schema, table_name,
    base_table_catalog, base_table_schema, base_table_name,
    snapshot_time AS taken, snapshot_time AS created
  FROM {{ region }}.INFORMATION_SCHEMA.TABLE_SNAPSHOTS
  UNION ALL
  SELECT
    'clone', table_catalog, table_schema, table_name,
    base_table_catalog, base_table_schema, base_table_name, snapshot_time_ms, creation_time
  FROM {{ region }}.INFORMATION_SCHEMA.TABLES
  WHERE table_type = 'CLONE'
)
LEFT JOIN (
  SELECT table_schema, table_name, option_value
  FROM {{ region }}.INFORMATION_SCHEMA.TABLE_OPTIONS
  WHERE option_name = 'expiration_timestamp'
) USING (table_schema, table_name)
{% endfor %}
