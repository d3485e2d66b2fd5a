{% for region in regions %}
{% if not loop.first %}
UNION ALL
{% endif %}
SELECT
  {{ loop.index0 }} AS project_index,
  table_type,
  layout,
  ARRAY_AGG(CONCAT(table_schema, '.', table_name)) AS table_names
FROM {{ region }}.INFORMATION_SCHEMA.TABLES
LEFT JOIN (
  SELECT
    table_schema,
    table_name,
    {{ layout }} AS layout
  FROM {{ region }}.INFORMATION_SCHEMA.COLUMNS
  {# A struct's type spells out its fields, so this lets nested identifiers through. #}
  WHERE is_partitioning_column = 'YES'
    OR REGEXP_CONTAINS(LOWER(CONCAT(column_name, ' ', data_type)), @wanted)
  GROUP BY table_schema, table_name
) USING (table_schema, table_name)
WHERE NOT STARTS_WITH(table_schema, '_')
GROUP BY table_type, layout
{% endfor %}
