{# A row for each job of one project. Lists of tables are text, with commas between the names. #}
SELECT
  CONCAT('projects/', project_id, '/jobs/', job_id) AS job,
  creation_time AS happened,
  user_email AS principal,
  NULLIF(LOWER(job_type), 'query') AS how,
  statement_type AS statement,
  (
    SELECT STRING_AGG(CONCAT(t.project_id, '.', t.dataset_id, '.', t.table_id), ',')
    FROM UNNEST(referenced_tables) AS t
  ) AS sources,
  CONCAT(
    destination_table.project_id, '.', destination_table.dataset_id, '.', destination_table.table_id
  ) AS destination,
  FALSE AS lists_views,
  TRUE AS is_work,
  FALSE AS fetched,
  error_result.reason IS NOT NULL AS failed,
  error_result.message AS error,
  cache_hit,
  query,
  (SELECT STRING_AGG(CONCAT('"', l.key, '":"', l.value, '"'), ',') FROM UNNEST(labels) AS l) AS labels,
  total_bytes_billed AS bytes_billed,
  total_slot_ms AS slot_ms,
  reservation_id AS reservation,
  edition,
  CONCAT('projects/', project_id, '/jobs/', parent_job_id) AS parent
FROM {{ region }}.INFORMATION_SCHEMA.JOBS
WHERE creation_time >= @horizon
{% if has_end %}
  AND creation_time < @until
{% endif %}

