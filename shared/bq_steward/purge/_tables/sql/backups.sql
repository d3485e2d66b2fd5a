SELECT scope, backup_dataset, base, number, taken, expires
FROM (
  SELECT
    scope,
    JSON_VALUE(body, '$.table') AS base,
    CAST(JSON_VALUE(body, '$.round') AS INT64) AS number,
    MIN(CAST(JSON_VALUE(body, '$.at') AS TIMESTAMP)) AS taken,
    MAX(CAST(JSON_VALUE(body, '$.expires') AS TIMESTAMP)) AS expires
  FROM {{ backups }}
  GROUP BY scope, base, number
)
JOIN (SELECT DISTINCT scope, JSON_VALUE(body, '$.backup_dataset') AS backup_dataset FROM {{ plans }}) USING (scope)
WHERE expires > @since
