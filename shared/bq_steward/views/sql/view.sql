SELECT
  -- Written by bq-steward, which undoes edits. Schema {{ fingerprint }}.
{% if forms %}
  -- Shown as {{ forms }}
{% endif %}
{% for item in items %}
  {{ item }}{% if not loop.last %},{% endif %}

{% endfor %}
FROM {{ target }} AS src
{% if key_table %}
{# A join, since BigQuery cannot run every subquery on a table inside an array's own. #}
CROSS JOIN (
  SELECT
    IF(COUNT(*) = 1, MAX(inner_pad), ERROR('The key of the hashes is lost.')) AS inner_pad,
    MAX(outer_pad) AS outer_pad
  FROM {{ key_table }}
) AS {{ key }}
{% endif %}
{% if suffix %}
WHERE REGEXP_CONTAINS({{ suffix }}, r'^(19|20)[0-9]{6}$')
  AND SAFE.PARSE_DATE('%Y%m%d', {{ suffix }}) IS NOT NULL
{% endif %}
