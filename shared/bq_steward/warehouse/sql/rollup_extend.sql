{# The whole of the next rollup. Names are stored once for all days, which keeps it small. #}
WITH
{% include "rollup_merge.sql" %}


SELECT
  {% include "rollup_key.sql" %},
  MAX(source) AS source,
  MAX(destination) AS destination,
  MAX(script) AS script,
  ANY_VALUE(last_job HAVING MAX last_at) AS last_job,
  ARRAY_AGG(STRUCT(
    day,
    times,
    last_at,
    first_at,
    IF(last_at >= @month_ago, bytes_billed, NULL) AS bytes_billed,
    IF(last_at >= @month_ago, slot_ms, NULL) AS slot_ms
  )) AS days,
  CAST(NULL AS STRING) AS mark,
  CAST(NULL AS DATE) AS marked_day,
  CAST(NULL AS INT64) AS entries,
  CAST(NULL AS TIMESTAMP) AS read_at
FROM past
GROUP BY {% include "rollup_key.sql" %}

UNION ALL
-- Marks have columns of their own, so that asking for them bills next to nothing.
SELECT
  NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL,
  mark, day, entries, read_at
FROM marks
