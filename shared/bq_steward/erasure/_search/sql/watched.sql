SELECT DISTINCT person, listed.label AS label, known.kind AS kind, {{ digest }} AS digest
FROM {{ hashes }} AS known
JOIN {{ people }} AS listed USING (person)
WHERE known.draft = {% if draft %}{{ draft }}{% else %}listed.draft{% endif %} AND NOT known.shared
