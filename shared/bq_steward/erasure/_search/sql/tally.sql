{# Equal rows have equal marks, so each mark of theirs is met once for each of them. #}
WITH hits AS (
  SELECT _table, _group, content, spot, person, label, COUNT(*) AS copies
  FROM (
    SELECT
      _table, _group, TO_JSON_STRING(marks) AS content, spot, mark.kind AS kind,
      IF(mark.kind IN {{ caseless }}, {{ folded }}, {{ exact }}) AS digest
    FROM ({{ rows }}) AS marked
    CROSS JOIN UNNEST(marks) AS mark WITH OFFSET AS spot
    CROSS JOIN {{ key }}
    WHERE mark.id IS NOT NULL
  ) AS held
  JOIN ({{ wanted }}) AS wanted USING (kind, digest)
  GROUP BY _table, _group, content, spot, person, label
)

{# Three sums from one reading, and in each a row counts once. #}
SELECT cut, place, owner, SUM(copies) AS found
FROM (
  SELECT
    cut,
    CASE cut WHEN 0 THEN _table WHEN 1 THEN _group ELSE 0 END AS place,
    CASE cut WHEN 0 THEN '' WHEN 1 THEN CAST(label AS STRING) ELSE person END AS owner,
    _table,
    content,
    MAX(copies) AS copies
  FROM hits
  CROSS JOIN UNNEST([0, 1, 2]) AS cut
  GROUP BY 1, 2, 3, 4, 5
)
GROUP BY cut, place, owner
