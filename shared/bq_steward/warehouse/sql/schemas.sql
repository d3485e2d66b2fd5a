WITH layouts AS (
{% for dataset in datasets %}
{% if not loop.first %}
  UNION ALL
{% endif %}
  SELECT
    {{ loop.index0 }} AS dataset_index,
    table_name,
    {{ layout }} AS layout
  FROM {{ dataset }}.INFORMATION_SCHEMA.COLUMNS
  WHERE STARTS_WITH(table_name, @prefix)
  GROUP BY table_name
{% endfor %}
),

annotations AS (
{% for dataset in datasets %}
{% if not loop.first %}
  UNION ALL
{% endif %}
  SELECT
    {{ loop.index0 }} AS dataset_index,
    table_name,
    TO_JSON_STRING(ARRAY_AGG(
      STRUCT(field_path AS path, description, {{ guard }} AS guard) ORDER BY field_path
    )) AS notes
  FROM {{ dataset }}.INFORMATION_SCHEMA.COLUMN_FIELD_PATHS AS paths
  WHERE STARTS_WITH(table_name, @prefix)
  GROUP BY table_name
{% endfor %}
)

SELECT dataset_index, layout, notes, ARRAY_AGG(table_name) AS table_names
FROM layouts
JOIN annotations USING (dataset_index, table_name)
GROUP BY dataset_index, layout, notes
