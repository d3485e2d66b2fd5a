{# A row for each audit entry, in the columns of activity_of_jobs.sql. #}
SELECT
  -- A read that belongs to no job is a group of its own.
  COALESCE(
    JSON_VALUE(data_read, '$.jobName'),
    changed_by,
    JSON_VALUE(job, '$.jobName'),
    CONCAT(resource, ' ', IFNULL(principal, ''), ' ', CAST(UNIX_MICROS(logged_at) AS STRING))
  ) AS job,
  logged_at AS happened,
  IF(is_own_output, NULL, principal) AS principal,
  CASE
    WHEN reason = 'MATERIALIZED_VIEW_REFRESH' THEN 'refresh'
    WHEN is_storage_read THEN 'storage_api'
    WHEN is_listing THEN 'tabledata_list'
    WHEN job_type IN ('COPY', 'EXPORT', 'IMPORT') THEN
      CASE job_type WHEN 'COPY' THEN 'copy' WHEN 'EXPORT' THEN 'extract' ELSE 'load' END
  END AS how,
  JSON_VALUE(job, '$.jobConfig.queryConfig.statementType') AS statement,
  IF(
    job IS NULL,
    IF(data_read IS NOT NULL OR is_storage_read OR is_listing, resource, NULL),
    ARRAY_TO_STRING([
      NULLIF(referenced, ''),
      ARRAY_TO_STRING(JSON_VALUE_ARRAY(job, '$.jobConfig.tableCopyConfig.sourceTables'), ','),
      JSON_VALUE(job, '$.jobConfig.extractConfig.sourceTable')
    ], ',')
  ) AS sources,
  IF(
    is_own_output OR changed_by IS NOT NULL,
    resource,
    COALESCE(
      JSON_VALUE(job, '$.jobConfig.queryConfig.destinationTable'),
      JSON_VALUE(job, '$.jobConfig.tableCopyConfig.destinationTable'),
      JSON_VALUE(job, '$.jobConfig.loadConfig.destinationTable')
    )
  ) AS destination,
  referenced != '' AS lists_views,
  changed_by IS NOT NULL OR job IS NOT NULL AS is_work,
  reason = 'GET_QUERY_RESULTS_REQUEST' AS fetched,
  JSON_QUERY(job, '$.jobStatus.errorResult') IS NOT NULL AS failed,
  JSON_VALUE(job, '$.jobStatus.errorResult.message') AS error,
  JSON_VALUE(job, '$.jobStats.queryStats.cacheHit') = 'true' AS cache_hit,
  JSON_VALUE(job, '$.jobConfig.queryConfig.query') AS query,
  JSON_QUERY(job, '$.jobConfig.labels') AS labels,
  SAFE_CAST(JSON_VALUE(job, '$.jobStats.queryStats.totalBilledBytes') AS INT64) AS bytes_billed,
  SAFE_CAST(JSON_VALUE(job, '$.jobStats.totalSlotMs') AS INT64) AS slot_ms,
  JSON_VALUE(job, '$.jobStats.reservation') AS reservation,
  CAST(NULL AS STRING) AS edition,
  JSON_VALUE(job, '$.jobStats.parentJobName') AS parent
FROM (
  SELECT
    *,
    JSON_VALUE(job, '$.jobConfig.type') AS job_type,
    ARRAY_TO_STRING([
      NULLIF(ARRAY_TO_STRING(JSON_VALUE_ARRAY(job, '$.jobStats.queryStats.referencedTables'), ','), ''),
      NULLIF(ARRAY_TO_STRING(JSON_VALUE_ARRAY(job, '$.jobStats.queryStats.referencedViews'), ','), '')
    ], ',') AS referenced,
    -- Fetching a job's results logs a read of its own destination; so does opening a write stream.
    reason IN ('GET_QUERY_RESULTS_REQUEST', 'GET_WRITE_STREAM') AS is_own_output
  FROM (
    SELECT
      logged_at,
      principal,
      IF(resource LIKE '%/tables/%', resource, IFNULL(authorized, resource)) AS resource,
      REGEXP_CONTAINS(method, r'\.(CreateReadSession|ReadRows|SplitReadStream)$') AS is_storage_read,
      ENDS_WITH(method, '.TableDataService.List') AS is_listing,
      JSON_QUERY(metadata, '$.tableDataRead') AS data_read,
      JSON_VALUE(metadata, '$.tableDataRead.reason') AS reason,
      JSON_VALUE(metadata, '$.tableDataChange.jobName') AS changed_by,
      COALESCE(
        JSON_QUERY(metadata, '$.jobChange.job'), JSON_QUERY(metadata, '$.jobInsertion.job')
      ) AS job
    FROM (
{% include "audit_entries.sql" %}
    )
  )
)

