WITH entries AS (
  SELECT
    logged_at,
    principal,
    IF(resource LIKE '%/tables/%', resource, IFNULL(authorized, resource)) AS resource,
    REGEXP_CONTAINS(method, r'\.(CreateReadSession|TableDataService\.List)$') AS is_api_read,
    JSON_QUERY(metadata, '$.tableDataRead') AS data_read,
    COALESCE(
      JSON_QUERY(metadata, '$.jobChange.job'), JSON_QUERY(metadata, '$.jobInsertion.job')
    ) AS job
  FROM (
{% include "audit_entries.sql" %}
  )
),

named AS (
  SELECT
    *,
    REGEXP_REPLACE(resource, r'^.*?projects/([^/]+)/datasets/([^/]+)/tables/.*$', r'\1.\2') AS dataset,
    -- Without a decorator, and a shard as its family.
    REGEXP_REPLACE(
      REGEXP_EXTRACT(resource, r'/tables/([^/$@]+)'), r'(^|[^0-9])(?:19|20)[0-9]{6}$', r'\1*'
    ) AS table_id
  FROM entries
),

-- A read and its job's entry meet in a window, so that the log is scanned once.
joined AS (
  SELECT
    *,
    MAX(JSON_VALUE(job, '$.jobConfig.type')) OVER same_job AS job_type,
    MAX(REPLACE(JSON_VALUE(job, '$.jobConfig.queryConfig.query'), '`', '')) OVER same_job AS query,
    MAX(
      ARRAY_TO_STRING(JSON_VALUE_ARRAY(job, '$.jobStats.queryStats.referencedViews'), ',')
    ) OVER same_job AS views
  FROM (
    SELECT
      *,
      COALESCE(
        JSON_VALUE(data_read, '$.jobName'),
        JSON_VALUE(job, '$.jobName'),
        JSON_VALUE(data_read, '$.sessionName'),
        CONCAT(resource, ' ', IFNULL(principal, ''), ' ', CAST(UNIX_MICROS(logged_at) AS STRING))
      ) AS read_id
    FROM named
    WHERE job IS NOT NULL OR (
      (data_read IS NOT NULL OR is_api_read)
      AND dataset IN UNNEST(@datasets)
      -- A job's fetch of its own result, and the opening of a write stream, are logged as reads.
      AND IFNULL(JSON_VALUE(data_read, '$.reason'), '')
        NOT IN ('GET_QUERY_RESULTS_REQUEST', 'QUERY_REQUEST', 'GET_WRITE_STREAM')
    )
  )
  WINDOW same_job AS (PARTITION BY read_id)
),

reads AS (
  SELECT
    principal,
    dataset,
    table_id,
    IFNULL(MAX(views), '') AS views,
    IFNULL(STRING_AGG(DISTINCT fields, ',' ORDER BY fields), '') AS fields,
    -- Only a query can read a table and none of its fields.
    LOGICAL_OR(truncated OR (fields IS NULL AND IFNULL(job_type, '') != 'QUERY')) AS whole,
    LOGICAL_OR(
      IFNULL(STRPOS(query, CONCAT(REGEXP_EXTRACT(dataset, r'[^.]+$'), '.', RTRIM(table_id, '*'))), 0) > 0
    ) AS names_table,
    MAX(logged_at) AS read_at
  FROM (
    SELECT
      *,
      NULLIF(ARRAY_TO_STRING(JSON_VALUE_ARRAY(data_read, '$.fields'), ','), '') AS fields,
      IFNULL(JSON_VALUE(data_read, '$.fieldsTruncated') = 'true', FALSE) AS truncated
    FROM joined
    WHERE job IS NULL
  )
  GROUP BY read_id, principal, dataset, table_id
)

SELECT
  principal, dataset, table_id, views, fields, whole, names_table,
  COUNT(*) AS reads,
  MAX(read_at) AS last_read
FROM reads
GROUP BY principal, dataset, table_id, views, fields, whole, names_table
