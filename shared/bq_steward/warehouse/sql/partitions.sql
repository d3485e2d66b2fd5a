{# Each table's size, and its newest partitions that have rows. #}
SELECT
  table_name,
  IFNULL(SUM(total_rows), 0) AS row_count,
  IFNULL(SUM(total_logical_bytes), 0) AS byte_count,
  MAX(last_modified_time) AS modified,
  ARRAY_AGG(
    IF(
      total_rows > 0 AND SAFE_CAST(partition_id AS INT64) IS NOT NULL,
      STRUCT(partition_id AS id, total_rows AS row_count, IFNULL(total_logical_bytes, 0) AS byte_count),
      NULL
    )
    IGNORE NULLS ORDER BY SAFE_CAST(partition_id AS INT64) DESC LIMIT {{ newest }}
  ) AS newest
FROM {{ dataset }}.INFORMATION_SCHEMA.PARTITIONS
WHERE table_name IN UNNEST(@tables)
GROUP BY table_name
