SELECT
{% for column in columns %}
  {{ column }},
{% endfor %}
  recorded_at
FROM {{ table }}
WHERE TRUE
QUALIFY ROW_NUMBER() OVER (
  PARTITION BY scope, key ORDER BY recorded_at {% if not first_wins %}DESC{% endif %}, body
) = 1 AND format_version <= {{ version }}
