{# The plan's total has the label -1. #}
SELECT
  IF(whole, -1, listed.label) AS label,
  COUNT(DISTINCT IF(known.shared, CONCAT(known.kind, {{ digest }}), NULL)) AS left_out,
  COUNT(DISTINCT person) AS people
FROM {{ hashes }} AS known
JOIN {{ people }} AS listed USING (person)
CROSS JOIN UNNEST([TRUE, FALSE]) AS whole
WHERE known.draft = {{ draft }}
GROUP BY 1
