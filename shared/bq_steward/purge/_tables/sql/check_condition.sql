{# Inside CASE, a condition that closes a bracket which it did not open is a syntax error. #}
SELECT CASE WHEN
{{ where }}
THEN 1 END
FROM {{ rows.source }} AS _checked
WHERE {{ rows.partitions }}
