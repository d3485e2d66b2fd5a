{# The length makes it read every column, so that BigQuery says whether it masked one. #}
{% if redacted %}
{% include "pairs.sql" %}

{% endif %}
SELECT
{% if redacted %}
  (SELECT COUNT(*) FROM _lacking) AS lacking,
  (SELECT COUNT(*) FROM _lacking JOIN _redacted USING (_form, _place)) AS paired,
{% endif %}
  COUNT(*) AS saved, COUNTIF(_claimed) AS claimed, MAX(_length) AS longest
FROM (
  SELECT IFNULL({{ claimed }}, FALSE) AS _claimed, LENGTH(TO_JSON_STRING(_stored)) AS _length
  FROM {{ snapshot }} AS _stored
  WHERE {{ in_snapshot }}
)
