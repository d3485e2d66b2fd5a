{% for marks, columns, tables in groups %}
{% if not loop.first %}
UNION ALL
{% endif %}
SELECT _table, _group, {{ marks }} AS marks
FROM (
{% for position, number, table, partitions in tables %}
{% if not loop.first %}
  UNION ALL
{% endif %}
  SELECT {{ position }} AS _table, {{ number }} AS _group{% for column in columns %}, {{ column }}{% endfor %} FROM {{ table }} WHERE {{ partitions }}
{% endfor %}
) AS _row
{% endfor %}
