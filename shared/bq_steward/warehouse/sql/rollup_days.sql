{# What `marks` says of each day. Entries show a day as logged only if it had ended when read. #}
SELECT TO_JSON_STRING(STRUCT(
  CAST(day AS STRING) AS day,
  STRING_AGG(mark, ',') AS marks,
  UNIX_MICROS(MIN(IF(
    mark IN UNNEST(@lasting) OR (day > @forgotten AND mark IN UNNEST(@sources)), read_at, NULL
  ))) AS read_at
)) AS details
FROM marks
WHERE NOT (STARTS_WITH(mark, 'entries') AND DATE(read_at) <= day AND day < DATE(@now))
GROUP BY day
