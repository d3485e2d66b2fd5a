SELECT CAST(label AS STRING) AS person, 0 AS label, kind, digest
FROM (
  SELECT file.label AS label, file.kind AS kind, {{ theirs }} AS digest, FALSE AS shared
  FROM {{ file }} AS file
  UNION ALL
  SELECT listed.label, known.kind, {{ ours }}, known.shared
  FROM {{ hashes }} AS known
  JOIN {{ people }} AS listed USING (person, draft)
) AS both_lists
GROUP BY both_lists.label, kind, digest
HAVING NOT LOGICAL_OR(shared)
