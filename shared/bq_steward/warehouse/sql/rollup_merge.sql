{#
  The tables of a WITH clause: `past` and `marks`, which are the rollup with one piece read anew.
  A mark says of a day that a source was read, or how many entries the log had.
#}
{% include "activity_facts.sql" %},

fresh_marks AS (
  SELECT mark, day, 1 AS entries
  FROM UNNEST(@sources) AS mark
  CROSS JOIN UNNEST(GENERATE_DATE_ARRAY(DATE(@start), @last_day)) AS day
  WHERE day > @forgotten OR mark IN UNNEST(@lasting)
{% if log and has_rest %}
  UNION ALL
  SELECT mark, day, SUM(entries) AS entries
  FROM (
{% include "logged_days.sql" %}

  )
  CROSS JOIN UNNEST([
    'entries',
    IF(has_table_entries, 'entries about tables', ''),
    IF(project IN UNNEST(@table_projects), CONCAT('entries of ', project), '')
  ]) AS mark
  WHERE mark != '' AND day BETWEEN DATE(@start) AND @last_day
  GROUP BY mark, day
{% endif %}
),

{% if rollup %}
stored_marks AS (
  SELECT mark, marked_day AS day, entries, read_at
  FROM {{ rollup }}
  WHERE marked_day BETWEEN @kept_from AND @kept_to
),

-- A day is replaced only by a read that lacks nothing of what the stored one had. Of the others,
-- such as a day that has since left the log, whatever either read saw is kept.
irreplaceable AS (
  SELECT DISTINCT stored.day
  FROM stored_marks AS stored
  LEFT JOIN fresh_marks AS fresh ON fresh.mark = stored.mark AND fresh.day = stored.day
  WHERE IFNULL(fresh.entries, 0) < stored.entries
),

stored_facts AS (
  SELECT
    {% include "rollup_key.sql" %},
    source, destination, script, last_job,
    d.day, d.times, d.last_at, d.first_at, d.bytes_billed, d.slot_ms
  FROM {{ rollup }}
  CROSS JOIN UNNEST(days) AS d
  WHERE d.day BETWEEN @kept_from AND @kept_to
),

{% endif %}
marks AS (
  SELECT mark, day, MAX(entries) AS entries, MAX(read_at) AS read_at
  FROM (
    SELECT mark, day, entries, @now AS read_at FROM fresh_marks
{% if rollup %}
    UNION ALL
    SELECT mark, day, entries, read_at FROM stored_marks
{% endif %}
  )
  GROUP BY mark, day
),

past AS (
  SELECT
    {% include "rollup_key.sql" %},
    day,
    MAX(source) AS source,
    MAX(destination) AS destination,
    MAX(script) AS script,
    ANY_VALUE(last_job HAVING MAX last_at) AS last_job,
    MAX(times) AS times,
    MAX(last_at) AS last_at,
    MIN(first_at) AS first_at,
    MAX(bytes_billed) AS bytes_billed,
    MAX(slot_ms) AS slot_ms
  FROM (
    SELECT
      {% include "rollup_key.sql" %},
      MAX(source) AS source,
      MAX(destination) AS destination,
      MAX(script) AS script,
      ANY_VALUE(last_job HAVING MAX last_at) AS last_job,
      day,
      SUM(times) AS times,
      MAX(last_at) AS last_at,
      MIN(first_at) AS first_at,
      SUM(bytes_billed) AS bytes_billed,
      SUM(slot_ms) AS slot_ms
    FROM facts
    GROUP BY {% include "rollup_key.sql" %}, day
{% if rollup %}
    UNION ALL
    SELECT * FROM stored_facts
    WHERE NOT (
      @replaces AND day BETWEEN DATE(@start) AND @last_day
      AND day NOT IN (SELECT day FROM irreplaceable)
{% if is_parted %}
      AND (project IN UNNEST(@projects)) != @has_rest
{% endif %}
    )
{% endif %}
  )
  GROUP BY {% include "rollup_key.sql" %}, day
)
