INSERT INTO {{ hashes }} (person, draft, kind, exact, folded, shared, added)
{# What the file gave, and what each person's last applied plan knew. #}
WITH known AS (
  SELECT
    person, known.kind AS kind, known.exact AS exact, known.folded AS folded,
    {{ digest }} AS digest, known.draft = '' AS given, known.shared AS shared
  FROM {{ hashes }} AS known
  JOIN {{ people }} AS listed USING (person)
  WHERE known.draft IN ('', listed.draft)
),

{% if rows %}
{# Each identifier in each distinct row of a directory. #}
ties AS (
  SELECT DISTINCT
    directory, line, kind, exact, folded, IF(kind IN {{ caseless }}, folded, exact) AS digest
  FROM (
    SELECT
      _table AS directory,
      {{ line }} AS line,
      mark.kind AS kind,
      {{ exact }} AS exact,
      {{ folded }} AS folded
    FROM ({{ rows }}) AS marked
    CROSS JOIN UNNEST(marks) AS mark
    CROSS JOIN {{ key }}
    WHERE NOT REGEXP_CONTAINS({{ text }}, r'{{ placeholder }}')
  )
),

starts AS (
  SELECT person, kind, digest
  FROM known
  GROUP BY person, kind, digest
  HAVING LOGICAL_OR(given) AND NOT LOGICAL_OR(shared)
),

{# A given device leads nowhere if it points at two people, or at another than the file's. #}
doubtful AS (
  SELECT DISTINCT person, kind, digest
  FROM (
    SELECT starts.person, starts.kind, starts.digest, beside.kind AS other_kind, beside.digest AS other
    FROM starts
    JOIN ties AS hit ON hit.kind = starts.kind AND hit.digest = starts.digest
    JOIN ties AS beside ON beside.directory = hit.directory AND beside.line = hit.line
    WHERE starts.kind IN {{ shareable }} AND beside.kind NOT IN {{ shareable }}
    UNION ALL
    SELECT starts.person, starts.kind, starts.digest, known.kind, known.digest
    FROM starts
    JOIN known ON known.person = starts.person
    WHERE starts.kind IN {{ shareable }} AND known.kind NOT IN {{ shareable }} AND NOT known.shared
  )
  GROUP BY person, kind, digest, other_kind
  HAVING COUNT(DISTINCT other) > 1
),

own_lines AS (
  SELECT DISTINCT leads.person, ties.directory, ties.line
  FROM (SELECT * FROM starts EXCEPT DISTINCT SELECT * FROM doubtful) AS leads
  JOIN ties ON ties.kind = leads.kind AND ties.digest = leads.digest
),

{% endif %}
candidates AS (
  SELECT person, kind, exact, folded, digest, shared, -1 AS directory FROM known
{% if rows %}
  UNION ALL
  SELECT own_lines.person, ties.kind, ties.exact, ties.folded, ties.digest, FALSE, ties.directory
  FROM own_lines
  JOIN ties ON ties.directory = own_lines.directory AND ties.line = own_lines.line
),

{# Somebody else: a personal identifier, in a row of a directory, that is nobody's of this plan. #}
strangers AS (
  SELECT ties.directory, ties.line, ties.kind
  FROM ties
  LEFT JOIN (SELECT DISTINCT kind, digest FROM candidates WHERE NOT shared) AS ours
    ON ours.kind = ties.kind AND ours.digest = ties.digest
  WHERE ours.digest IS NULL AND ties.kind NOT IN {{ shareable }}
),

contested AS (
  SELECT DISTINCT ties.kind, ties.digest, strangers.kind AS by_kind
  FROM strangers
  JOIN ties ON ties.directory = strangers.directory AND ties.line = strangers.line
{% endif %}
),

verdicts AS (
  SELECT
    person, candidates.kind AS kind, candidates.digest AS digest,
{% if rows %}
    LOGICAL_OR(shared) OR IF(
      candidates.kind IN {{ shareable }},
      LOGICAL_OR(by_kind IS NOT NULL),
      {# Only if it is new, and by a kind that its own directory has: a phone in another directory
         is no stranger's just because this one knows no phones. #}
      MIN(directory) >= 0 AND LOGICAL_OR(
        CONCAT(CAST(directory AS STRING), IFNULL(by_kind, '')) IN {{ directory_kinds }}
      )
    ) AS is_shared
  FROM candidates
  LEFT JOIN contested ON contested.kind = candidates.kind AND contested.digest = candidates.digest
{% else %}
    LOGICAL_OR(shared) AS is_shared
  FROM candidates
{% endif %}
  GROUP BY person, candidates.kind, candidates.digest
)

SELECT DISTINCT person, {{ draft }}, kind, exact, folded, is_shared, CURRENT_TIMESTAMP()
FROM candidates
JOIN verdicts USING (person, kind, digest)
