WITH finished AS (
  SELECT
    job_id,
    parent_job_id,
    creation_time,
    start_time,
    end_time,
    statement_type,
    cache_hit,
    error_result,
    total_slot_ms,
    total_bytes_processed,
    total_bytes_billed,
    edition,
    reservation_id,
    destination_table,
    referenced_tables,
    IFNULL(LOWER(user_email) IN UNNEST(@principals), FALSE) AS by_principal,
    (SELECT MAX(label.value) FROM UNNEST(labels) AS label WHERE label.key = @mart_label) AS mart,
    REGEXP_EXTRACT(query, r'"node_id": "((?:model|snapshot)\.[^"]+)"') AS dbt_model,
    -- What needs a reservation comes first, as it rules out the most.
    CASE
      WHEN statement_type = 'EXPORT_DATA'
        AND REGEXP_CONTAINS(query, r'(?i)CLOUD_BIGTABLE|CLOUD_SPANNER|ALLOYDB') THEN 'export'
      WHEN REGEXP_CONTAINS(query, r'(?i)\bGRAPH_TABLE\s*\(') THEN 'gql'
      WHEN REGEXP_CONTAINS(query, r'(?i)\bGRAPH_EXPAND\s*\(') THEN 'graph'
      WHEN statement_type LIKE '%MODEL'
        OR REGEXP_CONTAINS(query, r'(?i)\b(?:ML|AI)\s*\.\s*\w+\s*\(') THEN 'ml'
      WHEN statement_type IN ('CREATE_MATERIALIZED_VIEW', 'ALTER_MATERIALIZED_VIEW')
        OR REGEXP_CONTAINS(query, r'(?i)\bREFRESH_MATERIALIZED_VIEW\b') THEN 'materialized_view'
      WHEN statement_type LIKE '%ROW_ACCESS_POLIC%' THEN 'row_security'
      -- Standard runs both search functions, but without an index. A vector search may then give
      -- other rows, so it must be known to have used none.
      WHEN statement_type LIKE '%INDEX'
        OR search_statistics.index_usage_mode IN ('PARTIALLY_USED', 'FULLY_USED')
        OR (
          REGEXP_CONTAINS(query, r'(?i)\bVECTOR_SEARCH\s*\(')
          AND IFNULL(vector_search_statistics.index_usage_mode, '') != 'UNUSED'
        ) THEN 'index'
      WHEN REGEXP_CONTAINS(query, r'(?i)\bkms_key_name\s*=') THEN 'cmek'
    END AS feature
  FROM {{ region }}.INFORMATION_SCHEMA.JOBS_BY_PROJECT
  WHERE creation_time >= @since
    {% if up_to_now %}
    AND creation_time < CURRENT_TIMESTAMP()
    {% else %}
    AND creation_time < @until
    {% endif %}
    AND job_type = 'QUERY'
    AND state = 'DONE'
),

-- A script's label and dbt's comment may be on the parent job alone.
inherited AS (
  SELECT
    *,
    MAX(IF(parent_job_id IS NULL, mart, NULL)) OVER script AS script_mart,
    MAX(dbt_model) OVER script AS script_dbt_model
  FROM finished
  WINDOW script AS (PARTITION BY IFNULL(parent_job_id, job_id))
),

-- Each job as an array, in the order that history.py unpacks.
listed AS (
  SELECT TO_JSON_STRING(JSON_ARRAY(
    UNIX_MILLIS(IFNULL(start_time, creation_time)),
    UNIX_MILLIS(end_time),
    IFNULL(total_slot_ms, 0),
    edition,
    reservation_id,
    by_principal,
    total_bytes_processed,
    total_bytes_billed,
    parent_job_id,
    IFNULL(mart, script_mart),
    script_dbt_model,
    IF(statement_type = 'DROP_TABLE', 'drop', feature),
    -- What others build counts too: no commitment is advised for a table that is to be retired.
    IF(
      by_principal OR NOT STARTS_WITH(destination_table.dataset_id, '_'),
      CONCAT(
        destination_table.project_id, '.', destination_table.dataset_id, '.',
        destination_table.table_id
      ),
      NULL
    ),
    IF(
      by_principal,
      (
        SELECT STRING_AGG(CONCAT(source.project_id, '.', source.dataset_id, '.', source.table_id))
        FROM UNNEST(referenced_tables) AS source
      ),
      NULL
    ),
    IF(
      error_result IS NULL,
      NULL,
      CONCAT(
        IFNULL(error_result.reason, ''), ' ', SUBSTR(IFNULL(error_result.message, ''), 1, 1000)
      )
    )
  )) AS job,
    creation_time,
    job_id
  FROM inherited
  WHERE IFNULL(statement_type, '') != 'SCRIPT'
    AND NOT IFNULL(cache_hit, FALSE)
    AND CASE
      -- A failed job is never priced. A refusal counts up to now, so that it is not repeated.
      WHEN error_result IS NOT NULL THEN by_principal AND (
        error_result.reason = 'billingTierLimitExceeded'
        OR REGEXP_CONTAINS(error_result.message, r'(?i)edition|reservation|on-demand')
      )
      WHEN creation_time >= @until THEN FALSE
      WHEN by_principal THEN total_slot_ms > 0
        OR total_bytes_processed > 0
        OR feature IS NOT NULL
        OR (statement_type = 'DROP_TABLE' AND parent_job_id IS NOT NULL)
        -- Reading no row costs nothing, but Standard still refuses a table with policy tags.
        OR (
          ARRAY_LENGTH(referenced_tables) > 0
          AND statement_type IN (
            'SELECT', 'INSERT', 'UPDATE', 'DELETE', 'MERGE', 'CREATE_TABLE_AS_SELECT'
          )
        )
      ELSE total_slot_ms > 0 AND (@on_slots OR edition IS NOT NULL OR reservation_id IS NOT NULL)
    END
  -- One worker sorts the result, and runs out of memory on a huge one unless it has a limit.
  ORDER BY creation_time, job_id
  LIMIT {{ limit }}
),

numbered AS (
  SELECT job, ROW_NUMBER() OVER (ORDER BY creation_time, job_id) - 1 AS place FROM listed
)

-- Many jobs to a cell: the REST API and its client are slow by the cell.
SELECT STRING_AGG(job, ',' ORDER BY place) AS jobs, DIV(place, {{ jobs_per_row }}) AS batch
FROM numbered
GROUP BY batch
ORDER BY batch
