TO_JSON_STRING(ARRAY_AGG(
  STRUCT(
    column_name AS name,
    CONCAT(data_type, IF(is_nullable = 'NO', ' NOT NULL', '')) AS declared,
    is_hidden = 'YES' AS hidden,
    is_partitioning_column = 'YES' AS partitions
  )
  ORDER BY ordinal_position, column_name
))
