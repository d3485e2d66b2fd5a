SELECT format_version, body, part, recorded_at
FROM (
{% for table, first_wins, look in looks %}
  {% if not loop.first %}
  UNION ALL
  {% endif %}
  SELECT format_version, body, {{ loop.index0 }} AS part, recorded_at, scope, key
  FROM {{ table }}
  WHERE TRUE
  {% if look.days %}
    AND recorded_at >= TIMESTAMP_SUB(CURRENT_TIMESTAMP(), INTERVAL {{ look.days }} DAY)
  {% endif %}
  {% if look.last_write %}
    AND recorded_at = (SELECT MAX(recorded_at) FROM {{ table }})
  {% endif %}
  QUALIFY ROW_NUMBER() OVER (
    PARTITION BY scope, key ORDER BY recorded_at {% if not first_wins %}DESC{% endif %}, body
  ) = 1
  {% if look.where %}
    AND {{ look.where }}
  {% endif %}
{% endfor %}
)
ORDER BY recorded_at, scope, key
