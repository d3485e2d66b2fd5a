(
{% for table in tables %}
  {% if not loop.first %}UNION ALL {% endif %}SELECT {{ loop.index0 }} AS _shard{% for column in columns %}, {{ column }}{% endfor %} FROM {{ table }} WHERE {{ partitions }}
{% endfor %}
)
