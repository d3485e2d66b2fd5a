{# An UPDATE cannot give equal rows different values. So in one step they all go, by one source #}
{# row that matches them, and each comes in again, by a source row that matches nothing. #}
MERGE {{ table }} AS _target
USING (
  {% include "pairs.sql" %}

  SELECT
    _redacted.*,
    _original,
    _lacking._place IS NOT NULL AS _paired,
    IF(_goes, _whole, NULL) AS _replaces
  FROM _redacted
  LEFT JOIN _lacking ON _lacking._form = _redacted._form AND _lacking._place = _redacted._place
  CROSS JOIN (SELECT TRUE AS _goes UNION ALL SELECT FALSE)
  WHERE _twin = 1 OR NOT _goes
) AS _source
ON {{ target_content }} = _source._replaces AND {{ partitions }}
WHEN MATCHED THEN DELETE
WHEN NOT MATCHED AND _replaces IS NULL THEN INSERT ({{ columns }}) VALUES ({{ values }})
