SELECT
  file.label,
  known.person,
  known.draft,
  COUNT(DISTINCT CONCAT(known.kind, {{ ours }})) AS identifiers,
  COUNTIF(known.kind NOT IN {{ shareable }}) AS personal
FROM {{ file }} AS file
JOIN {{ hashes }} AS known ON known.kind = file.kind AND {{ ours }} = {{ theirs }}
WHERE NOT known.shared
GROUP BY 1, 2, 3
