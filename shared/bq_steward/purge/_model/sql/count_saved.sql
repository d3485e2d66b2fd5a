{# The length makes it read every column, so that BigQuery says whether it masked one. #}
SELECT COUNT(*) AS saved, COUNTIF(_claimed) AS claimed, MAX(_length) AS longest
FROM (
  SELECT IFNULL({{ claimed }}, FALSE) AS _claimed, LENGTH(TO_JSON_STRING(_stored)) AS _length
  FROM {{ snapshot }} AS _stored
  WHERE {{ in_snapshot }}
)
