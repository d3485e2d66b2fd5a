{# All or nothing: the matching rows must be exactly the snapshot's, duplicates counted. #}
{{ erasing }}
WHERE {{ in_table }}
  AND (
    SELECT LOGICAL_AND(_live = _saved) AND SUM(_live) <= {{ most }}
    FROM (
      SELECT COUNTIF(_is_live) AS _live, COUNTIF(NOT _is_live) AS _saved
      FROM (
        SELECT {{ content }} AS _content, TRUE AS _is_live
        FROM {{ table }} AS _stored
        WHERE {{ in_table }}
        UNION ALL
        SELECT {{ content }}, FALSE
        FROM {{ snapshot }} AS _stored
        WHERE {{ in_snapshot }}
      )
      GROUP BY _content
    )
  )
