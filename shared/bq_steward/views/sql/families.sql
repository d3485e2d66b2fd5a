{# Only ever a dry run. The filter satisfies a table that requires one. #}
{% for target, partitioning in families %}
{% if not loop.first %}
UNION ALL
{% endif %}
SELECT 1 FROM {{ target }}
{% if partitioning %}
WHERE {{ partitioning }} IS NULL OR {{ partitioning }} IS NOT NULL
{% endif %}
{% endfor %}
