{#
  Counts of what looks personal, for each target, leaf and key. No value is selected, and no
  function here can fail on one and so quote it. Each step is used once: BigQuery would evaluate
  it again, and a sampled table may appear only once.
#}
WITH sampled AS (
{% for number, piece, cells in pieces %}
{% if not loop.first %}
  UNION ALL
{% endif %}
  (
    SELECT {{ number }} AS target, {{ cells }} AS cells
    FROM {{ piece.table }} AS _row
{% if piece.percent %}
    TABLESAMPLE SYSTEM ({{ piece.percent }} PERCENT)
{% endif %}
{% if piece.condition %}
    WHERE {{ piece.condition }}
{% endif %}
    LIMIT {{ most_rows }}
  )
{% endfor %}
),

texts AS (
  SELECT target, cell.leaf AS leaf, cell.label AS label, cell.content AS content, COUNT(*) AS times
  FROM sampled
  CROSS JOIN UNNEST(cells) AS cell
  WHERE cell.content != ''
  GROUP BY 1, 2, 3, 4
),

decoded AS (
  SELECT
    target,
    leaf,
    times,
    content,
    FARM_FINGERPRINT(CONCAT(IFNULL(label, ''), ' ', content)) AS value_id,
    -- A key may itself be somebody's address or id. One that is named is a word, and recurs.
    IF(
      REGEXP_CONTAINS(label, @plain_key)
{% for sign in signs %}
{% if sign.custom %}
        AND NOT REGEXP_CONTAINS(label, @shape_{{ loop.index0 }})
{% endif %}
{% endfor %}
        AND (SUM(times) OVER (PARTITION BY target, leaf, label) >= 3 OR REGEXP_CONTAINS(label, @known_key)),
      label,
      ''
    ) AS key_name,
    {%+ for _ in range(decodings) %}REGEXP_REPLACE({% endfor %}NORMALIZE(content, NFKC)
{% for number in range(decodings) %}
      , @encoded_{{ number }}, @decoded_{{ number }})
{% endfor %}
    AS plain
  FROM texts
),

-- Sign -1 stands for the value itself.
candidates AS (
  SELECT
    target, leaf, key_name, times, value_id, found.sign_id AS sign_id,
    REGEXP_REPLACE(candidate, '[ ()+-]', '') AS bare
  FROM (SELECT *, TRIM(REGEXP_REPLACE(LOWER(plain), @noise, ' ')) AS clean FROM decoded)
  CROSS JOIN UNNEST([
    STRUCT(-1 AS sign_id, [''] AS matches)
{% for sign in signs %}
{% set number = loop.index0 %}
{% if sign.custom %}
    , STRUCT({{ number }} AS sign_id, IF(
      leaf >= 0 AND (REGEXP_CONTAINS(content, @shape_{{ number }}) OR REGEXP_CONTAINS(plain, @shape_{{ number }})),
      [''], CAST([] AS ARRAY<STRING>)
    ) AS matches)
{% else %}
    , STRUCT({{ number }} AS sign_id, REGEXP_EXTRACT_ALL(clean, @shape_{{ number }}) AS matches)
{% endif %}
{% endfor %}
  ]) AS found
  CROSS JOIN UNNEST(found.matches) AS candidate
),

-- An IBAN is checked as a number: its first four characters go last, and a is 10.
padded AS (
  SELECT
    *,
    LPAD(bare, 16, '0') AS card,
    IF(sign_id = {{ iban }}, LPAD(
      TRANSLATE(
        REGEXP_REPLACE(REGEXP_REPLACE(REGEXP_REPLACE(
          CONCAT(SUBSTR(bare, 5), SUBSTR(bare, 1, 4)),
          '([a-j])', r'1\1'), '([k-t])', r'2\1'), '([u-z])', r'3\1'),
        'abcdefghijklmnopqrstuvwxyz', '01234567890123456789012345'
      ),
      70, '0'
    ), NULL) AS iban
  FROM candidates
),

checked AS (
  SELECT
    target, leaf, key_name, times, value_id, sign_id, bare,
    IFNULL(CASE sign_id
{% for sign in signs %}
      WHEN {{ loop.index0 }} THEN REGEXP_CONTAINS(bare, @valid_{{ loop.index0 }})
{% if sign.check == "luhn" %}
        AND MOD(0
{% for place in range(1, 17, 2) %}
          + (STRPOS('0516273849', SUBSTR(card, {{ place }}, 1)) - 1 + SAFE_CAST(SUBSTR(card, {{ place + 1 }}, 1) AS INT64))
{% endfor %}
        , 10) = 0
{% elif sign.check == "mod97" %}
        AND MOD(MOD(MOD(MOD(MOD(0
{% for place in range(1, 70, 14) %}
          * 100000000000000 + SAFE_CAST(SUBSTR(iban, {{ place }}, 14) AS INT64), 97)
{% endfor %}
        = 1
{% elif sign.check == "mod11" %}
        AND MOD(MOD(1100
{% for weight in (6, 5, 4, 3, 2, 7, 6, 5, 4, 3, 2) %}
          - {{ weight }} * SAFE_CAST(SUBSTR(bare, {{ loop.index }}, 1) AS INT64)
{% endfor %}
        , 11), 10) = SAFE_CAST(SUBSTR(bare, 12, 1) AS INT64)
{% endif %}
{% endfor %}
    END, FALSE) AS is_valid
  FROM padded
),

marked AS (
  SELECT
    *,
    BIT_OR(IF(is_valid, CAST(1 AS INT64) << GREATEST(sign_id, 0), 0))
      OVER (PARTITION BY target, leaf, value_id) AS marks
  FROM checked
),

counts AS (
  SELECT
    target, leaf, key_name, sign_id,
    IF(sign_id = -1, marks, 0) AS signs_met,
    SUM(times) AS total,
    COUNT(DISTINCT bare) AS distinct_candidates,
    COUNT(DISTINCT IF(is_valid, bare, NULL)) AS distinct_valid
  FROM marked
  GROUP BY 1, 2, 3, 4, 5
)

-- Leaf -1 counts the rows.
SELECT *
FROM counts
WHERE TRUE
QUALIFY leaf = -1 OR MAX(distinct_valid) OVER (PARTITION BY target, leaf, key_name) > 0
