{# The rows to put back, and the live rows that look as the redaction left one of them. #}
{# Rows of one form cannot be told apart, so they are paired by number. #}
WITH _lacking AS (
  SELECT _original, _form, ROW_NUMBER() OVER (PARTITION BY _form) AS _place
  FROM (
    SELECT _stored AS _original, {{ saved_form }} AS _form
    {% include "lacking.sql" %}

  )
),

_redacted AS (
  SELECT
    *,
    ROW_NUMBER() OVER (PARTITION BY _form ORDER BY _whole) AS _place,
    ROW_NUMBER() OVER (PARTITION BY _whole) AS _twin
  FROM (
    SELECT _stored AS _row, {{ content }} AS _whole, {{ live_form }} AS _form{{ arrived }}
    FROM {{ table }} AS _stored
    WHERE {{ partitions }}
  )
  WHERE _form IN (SELECT _form FROM _lacking)
)
