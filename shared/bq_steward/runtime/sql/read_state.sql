SELECT format_version, body, part, scope, recorded_at
FROM (
{% for table, first_wins in tables %}
  {% if not loop.first %}
  UNION ALL
  {% endif %}
  SELECT format_version, body, {{ loop.index0 }} AS part, recorded_at, scope, key
  FROM {{ table }}
  WHERE TRUE
  {% if scopes %}
    AND scope IN UNNEST(@scopes)
  {% endif %}
  {% if keys %}
    AND key IN UNNEST(@keys)
  {% endif %}
  {% if since %}
    AND recorded_at >= @since
  {% endif %}
  QUALIFY ROW_NUMBER() OVER (
    PARTITION BY scope, key ORDER BY recorded_at {% if not first_wins %}DESC{% endif %}, body
  ) = 1
{% endfor %}
)
ORDER BY recorded_at, scope, key
