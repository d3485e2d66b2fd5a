{# `past`, in the columns of `facts`, summed up by kind, source, destination and reason to ignore. #}
SELECT
  kind,
  -- One shard stands for its family, and one run of a script for the others.
  IFNULL(REPLACE(source, shape, MAX(script) OVER alike), source) AS source,
  IFNULL(REPLACE(destination, shape, MAX(script) OVER alike), destination) AS destination,
  ignored_as,
  total,
  recent,
  last_second,
  principal,
  how,
  untraced,
  IF(kind = 'read', NULL, TO_JSON_STRING(STRUCT(
    last_job,
    first_second,
    bytes_billed,
    slot_ms,
    edition,
    is_result AND SUM(total) OVER together = 1 AS is_result
  ))) AS details
FROM (
  SELECT
    kind,
    destination_key,
    shape,
    ignored_as,
    MAX(source) AS source,
    MAX(destination) AS destination,
    MAX(script) AS script,
    SUM(times) AS total,
    SUM(IF(last_at >= @since, times, 0)) AS recent,
    UNIX_SECONDS(MAX(last_at)) AS last_second,
    UNIX_SECONDS(MIN(first_at)) AS first_second,
    ANY_VALUE(principal HAVING MAX last_at) AS principal,
    ANY_VALUE(how HAVING MAX last_at) AS how,
    ANY_VALUE(last_job HAVING MAX last_at) AS last_job,
    LOGICAL_OR(untraced AND last_at >= @since) AS untraced,
    SUM(IF(last_at >= @month_ago, bytes_billed, 0)) AS bytes_billed,
    SUM(IF(last_at >= @month_ago, slot_ms, 0)) AS slot_ms,
    MAX(edition) AS edition,
    LOGICAL_AND(is_result) AS is_result
  FROM (
    SELECT
      *,
      IFNULL(ignored, IF(REGEXP_CONTAINS(principal, @ignored_principals), 'principal', NULL))
        AS ignored_as,
      IF(kind IN UNNEST(@kinds_by_principal), principal, NULL) AS whose
    FROM past
    WHERE last_at >= @oldest
  )
  GROUP BY kind, source_key, destination_key, shape, ignored_as, whose
)
WINDOW
  alike AS (PARTITION BY COALESCE(shape, destination_key, source)),
  together AS (PARTITION BY kind, IFNULL(destination_key, source), ignored_as)
