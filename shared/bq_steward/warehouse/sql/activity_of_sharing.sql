{# A row for each subscriber's read of one project, in the columns of activity_of_jobs.sql. #}
SELECT
  CONCAT(
    'projects/', project_id, '/subscribers/', IFNULL(CAST(job_project_number AS STRING), ''), '/',
    IFNULL(job_id, CAST(job_start_time AS STRING))
  ) AS job,
  job_start_time AS happened,
  REGEXP_REPLACE(job_principal_subject, r'^(user|serviceAccount):', '') AS principal,
  'query' AS how,
  'SELECT' AS statement,
  ARRAY_TO_STRING([
    CONCAT(project_id, '.', dataset_id, '.', IFNULL(NULLIF(table_id, ''), shared_resource_id)),
    (
      SELECT STRING_AGG(CONCAT(t.project_id, '.', t.dataset_id, '.', t.table_id), ',')
      FROM UNNEST(referenced_tables) AS t
    )
  ], ',') AS sources,
  CAST(NULL AS STRING) AS destination,
  TRUE AS lists_views,
  FALSE AS is_work,
  FALSE AS fetched,
  FALSE AS failed,
  CAST(NULL AS STRING) AS error,
  FALSE AS cache_hit,
  CAST(NULL AS STRING) AS query,
  CAST(NULL AS STRING) AS labels,
  CAST(NULL AS INT64) AS bytes_billed,
  CAST(NULL AS INT64) AS slot_ms,
  CAST(NULL AS STRING) AS reservation,
  CAST(NULL AS STRING) AS edition,
  CAST(NULL AS STRING) AS parent
FROM {{ region }}.INFORMATION_SCHEMA.SHARED_DATASET_USAGE
WHERE job_start_time >= @horizon
{% if has_end %}
  AND job_start_time < @until
{% endif %}
