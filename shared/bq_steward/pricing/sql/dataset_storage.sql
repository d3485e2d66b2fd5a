WITH parts AS (
  SELECT
    table_schema AS dataset,
    CASE
      -- Each shows the size of a whole table, and is billed only for what differs from its base.
      WHEN table_type IN ('SNAPSHOT', 'CLONE') THEN 'copies'
{% if leaving %}
      WHEN CONCAT(table_schema, '.', table_name) IN UNNEST(@leaving) THEN 'leaving'
      WHEN CONCAT(table_schema, '.', REGEXP_REPLACE(table_name, r'(19|20)[0-9]{6}$', '*'))
        IN UNNEST(@leaving) THEN 'leaving'
{% endif %}
      ELSE 'staying'
    END AS part,
    IFNULL(SUM(IF(deleted, 0, active_logical_bytes)), 0) AS active_logical,
    IFNULL(SUM(IF(deleted, 0, long_term_logical_bytes)), 0) AS long_term_logical,
    IFNULL(SUM(active_physical_bytes), 0) AS active_physical,
    IFNULL(SUM(long_term_physical_bytes), 0) AS long_term_physical,
    IFNULL(SUM(time_travel_physical_bytes), 0) AS time_travel,
    IFNULL(SUM(fail_safe_physical_bytes), 0) AS fail_safe
  FROM {{ region }}.INFORMATION_SCHEMA.TABLE_STORAGE
  WHERE NOT STARTS_WITH(table_schema, '_')
  GROUP BY 1, 2
),

settings AS (
  SELECT
    schema_name AS dataset,
    LOGICAL_OR(option_name = 'storage_billing_model' AND option_value LIKE '%PHYSICAL%') AS physical,
    MAX(IF(option_name = 'max_time_travel_hours', SAFE_CAST(option_value AS INT64), NULL)) AS hours
  FROM {{ region }}.INFORMATION_SCHEMA.SCHEMATA_OPTIONS
  GROUP BY 1
)

SELECT
  dataset,
  physical,
  hours,
  part,
  active_logical,
  long_term_logical,
  active_physical,
  long_term_physical,
  time_travel,
  fail_safe
FROM parts
LEFT JOIN settings USING (dataset)
ORDER BY dataset
