{# Of n equal rows in the snapshot, those beyond the table's own copies, each as _stored. #}
FROM (
  SELECT *, ROW_NUMBER() OVER (PARTITION BY _content) AS _copy
  FROM (
    SELECT _stored, TO_JSON_STRING(_stored) AS _content
    FROM (
      SELECT {{ saved_columns }}
      FROM {{ snapshot }} AS _stored
      WHERE {{ in_snapshot }}
        AND NOT IFNULL({{ claimed }}, FALSE)
    ) AS _stored
  )
) AS _saved
LEFT JOIN (
  SELECT _content, COUNT(*) AS _copies
  FROM (
    SELECT TO_JSON_STRING(_stored) AS _content
    FROM (SELECT {{ live_columns }} FROM {{ table }} AS _stored WHERE {{ in_table }}) AS _stored
  )
  GROUP BY _content
) AS _live ON _live._content = _saved._content
WHERE _saved._copy > IFNULL(_live._copies, 0)
