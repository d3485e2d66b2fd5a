{#
  Who read what, and to build what: a row for each source, destination and reason to ignore.
  A row whose source is '' sums up the writes of its destination.
#}
WITH entries AS (
{% if log %}
{% include "activity_of_log.sql" %}
{% endif %}
{% for region in regions %}
{% if log or not loop.first %}
UNION ALL
{% endif %}
{% include "activity_of_jobs.sql" %}
{% endfor %}
{% for region in sharing %}
UNION ALL
{% include "activity_of_sharing.sql" %}
{% endfor %}
),

-- The log and the job history tell of the same jobs, and each knows what the other does not.
jobs AS (
  SELECT
    job,
    SPLIT(job, '/')[SAFE_OFFSET(1)] AS project,
    MIN(happened) AS began,
    MAX(happened) AS happened,
    MAX(NULLIF(principal, '')) AS principal,
    IFNULL(MAX(how), 'query') AS how,
    IFNULL(MAX(statement), '') AS statement,
    -- Resource paths become P.D.T, without their decorators.
    REGEXP_REPLACE(
      REPLACE(REPLACE(IFNULL(STRING_AGG(sources, ','), ''), '/datasets/', '.'), '/tables/', '.'),
      @around_name, ''
    ) AS sources,
    REGEXP_REPLACE(
      REPLACE(REPLACE(MAX(destination), '/datasets/', '.'), '/tables/', '.'), @around_name, ''
    ) AS destination,
    IFNULL(LOGICAL_OR(lists_views), FALSE) AS lists_views,
    LOGICAL_OR(is_work) AND NOT LOGICAL_OR(failed) AS worked,
    IFNULL(LOGICAL_OR(fetched), FALSE) AS fetched,
    IFNULL(LOGICAL_OR(cache_hit), FALSE) AS cache_hit,
    REPLACE(IFNULL(MAX(query), ''), '`', '') AS query,
    IFNULL(STRING_AGG(labels, ','), '') AS labels,
    MAX(bytes_billed) AS bytes_billed,
    MAX(slot_ms) AS slot_ms,
    LOGICAL_OR(reservation NOT IN ('', 'unreserved', 'default-pipeline')) AS reserved,
    MAX(edition) AS edition,
    MAX(parent) AS parent
  FROM entries
{% if is_parted %}
  WHERE (IFNULL(SPLIT(job, '/')[SAFE_OFFSET(1)], '') IN UNNEST(@projects)) != @has_rest
{% endif %}
  GROUP BY job
),

-- dbt's comment names its node, and a label its run. Either may be on a script alone.
tagged AS (
  SELECT
    *,
    COALESCE(
      MAX(REGEXP_EXTRACT(query, r'"node_id":\s*"([^"]+)"')) OVER whole,
      MAX(REGEXP_EXTRACT(labels, r'"(?:dbt_)?node_id":\s*"([^"]+)"')) OVER whole
    ) AS dbt_node,
    MAX(REGEXP_EXTRACT(labels, r'"dbt_invocation_id":\s*"([^"]+)"')) OVER whole AS dbt_run
  FROM jobs
  WINDOW whole AS (PARTITION BY IFNULL(parent, job))
),

-- A build stages its rows under a new name each time. That table stands for the model's.
builds AS (
  SELECT
    * EXCEPT (sources, destination),
    IF(dbt_node IS NULL, sources, REGEXP_REPLACE(sources, @dbt_staging, '')) AS sources,
    IF(dbt_node IS NULL, destination, REGEXP_REPLACE(destination, @dbt_staging, '')) AS destination,
    IF(REGEXP_CONTAINS(dbt_node, r'^(model|snapshot)[._]'), CONCAT(dbt_run, dbt_node), NULL) AS build
  FROM tagged
),

described AS (
  SELECT
    * EXCEPT (sources, destination),
    CASE
      WHEN statement = 'ALTER_TABLE' THEN renamed
      -- A cache hit has the same result table as the job that filled the cache.
      WHEN cache_hit THEN MAX(sources) OVER (PARTITION BY IF(is_anonymous, destination, job))
      ELSE sources
    END AS sources,
    CASE
      WHEN statement = 'ALTER_TABLE' THEN CONCAT(REGEXP_EXTRACT(renamed, r'^.*\.'), new_name)
      -- What dbt asks while it builds one table, such as its columns or partitions, feeds that table.
      WHEN statement = 'SELECT' AND written IS NULL
        AND MIN(written) OVER of_build = MAX(written) OVER of_build THEN MAX(written) OVER of_build
      WHEN is_anonymous THEN NULL
      -- What any other statement makes, such as a model or a file, leaves our sight: it is a use.
      WHEN REGEXP_CONTAINS(
        statement,
        r'^(|SELECT|INSERT|UPDATE|DELETE|MERGE|TRUNCATE_TABLE|CREATE_\w*(TABLE|VIEW)(_AS_SELECT)?)$'
      ) THEN destination
    END AS destination,
    CASE
      WHEN REGEXP_CONTAINS(labels, @own_label) THEN 'own_job'
      WHEN REGEXP_CONTAINS(dbt_node, r'^((unit_)?test|source)[._]')
        OR REGEXP_CONTAINS(labels, r'"(dbt_)?resource_type":\s*"(unit_)?test"') THEN 'dbt_test'
      WHEN REGEXP_CONTAINS(principal, @ignored_principals) THEN 'principal'
    END AS ignored,
    -- A query that was billed has read something, though nothing may say what.
    cache_hit OR IFNULL(bytes_billed > 0 AND TRIM(sources, ',') = '', FALSE) AS lists_nothing,
    -- Where nothing lists a query's views or tables, its text may name them.
    IF(
      lists_views OR statement LIKE '%VIEW' OR statement = 'ALTER_TABLE',
      CAST([] AS ARRAY<STRING>),
      ARRAY(
        SELECT IF(REGEXP_CONTAINS(path, r'\..*\.'), path, CONCAT(project, '.', path))
        FROM UNNEST(REGEXP_EXTRACT_ALL(IF(lists_views, '', query), @dotted_name)) AS path
      )
    ) AS named
  FROM (
    SELECT
      *,
      REGEXP_CONTAINS(destination, r'\._[^.]*\.')
        AND (statement IN ('', 'SELECT') OR destination LIKE '%.anon%') AS is_anonymous,
      IF(REGEXP_CONTAINS(destination, r'\._[^.]*\.'), NULL, destination) AS written,
      IF(
        statement = 'ALTER_TABLE',
        REGEXP_EXTRACT(query, r'(?i)\bRENAME\s+TO\s+(?:[^\s;]*\.)?([^\s;.]+)'),
        NULL
      ) AS new_name,
      IF(statement = 'ALTER_TABLE', COALESCE(
        REGEXP_EXTRACT(query, r'(?i)(\S+\.\S+\.\S+)\s+RENAME\s+TO\s'),
        CONCAT(project, '.', REGEXP_EXTRACT(query, r'(?i)(\S+\.\S+)\s+RENAME\s+TO\s')),
        destination
      ), NULL) AS renamed
    FROM builds
  )
  -- A script's children speak for it. Of the statements that read no row, a rename moves rows.
  WHERE NOT REGEXP_CONTAINS(statement, r'^(SCRIPT|DROP_|ALTER_|GRANT_|REVOKE_)')
    OR (statement = 'ALTER_TABLE' AND new_name IS NOT NULL)
  WINDOW of_build AS (PARTITION BY IFNULL(build, job))
),

touches AS (
  SELECT
    * EXCEPT (sources, named, named_views, query),
    COALESCE(
      REGEXP_EXTRACT(source, r'\.(_script[^.]*)\.'),
      REGEXP_EXTRACT(destination, r'\.(_script[^.]*)\.')
    ) AS script,
    -- The query may have come through any view over this table.
    how = 'query' AND NOT lists_views AND statement NOT LIKE '%VIEW' AND statement != 'ALTER_TABLE'
      AND ARRAY_LENGTH(named_views) = 0 AND source NOT IN UNNEST(named) AS untraced
  FROM (
    SELECT
      *,
      ARRAY(SELECT name FROM UNNEST(named) AS name WHERE name IN UNNEST(@views)) AS named_views
    FROM described
  )
  CROSS JOIN UNNEST(ARRAY(
    SELECT DISTINCT name
    FROM UNNEST(ARRAY_CONCAT(SPLIT(sources), IF(lists_nothing, named, named_views), ['']))
      AS name
  )) AS source
  WHERE IF(
    source = '',
    worked AND REGEXP_CONTAINS(destination, @wanted),
    REGEXP_CONTAINS(source, @wanted) AND NOT REGEXP_CONTAINS(source, r'\._[^.]*\.anon[^.]*$')
  )
),

-- Each run of a script has a temporary dataset of its own. Runs that move data alike get one key,
-- unless we see only the way in or the way out, and Data Lineage may know the rest by its name.
keyed AS (
  SELECT
    *,
    IFNULL(REPLACE(source, script, shape), source) AS source_key,
    IFNULL(REPLACE(destination, script, shape), destination) AS destination_key
  FROM (
    SELECT
      *,
      IF(
        LOGICAL_OR(STRPOS(source, script) > 0) OVER run
          AND LOGICAL_OR(source != '' AND STRPOS(source, script) = 0) OVER run,
        CAST(SUM(ABS(MOD(FARM_FINGERPRINT(REGEXP_REPLACE(
          REPLACE(CONCAT(source, '>', IFNULL(destination, ''), '>'), script, ''), r'\d{8}>', '>'
        )), 1000000000000))) OVER run AS STRING),
        NULL
      ) AS shape,
      MIN(began) OVER run AS run_began
    FROM touches
    WINDOW run AS (PARTITION BY IFNULL(script, job))
  )
  -- A piece reads past its ends, so as to see its own runs whole. The others are its neighbours'.
  WHERE run_began >= @start
{% if has_end %}
    AND run_began < @finish
{% endif %}
)

SELECT
  -- One shard stands for its family, and one run of a script for the others.
  MAX(source) AS source,
  MAX(destination) AS destination,
  IF(source = destination, 'own_output', ignored) AS ignored_as,
  COUNT(*) AS total,
  COUNTIF(happened >= @since) AS recent,
  UNIX_SECONDS(MAX(happened)) AS last_at,
  ANY_VALUE(principal HAVING MAX happened) AS principal,
  ANY_VALUE(how HAVING MAX happened) AS how,
  LOGICAL_OR(untraced AND happened >= @since) AS untraced,
  IF(MAX(source) = '', TO_JSON_STRING(STRUCT(
    UNIX_SECONDS(MIN(began)) AS first_at,
    ANY_VALUE(job HAVING MAX happened) AS job,
    ANY_VALUE(dbt_node HAVING MAX happened) AS dbt_node,
    ANY_VALUE(labels HAVING MAX happened) AS labels,
    SUM(IF(happened >= @month_ago AND reserved IS NOT TRUE, bytes_billed, 0)) AS bytes_billed,
    SUM(IF(happened >= @month_ago AND reserved, slot_ms, 0)) AS slot_ms,
    MAX(edition) AS edition,
    COUNT(*) = 1 AND LOGICAL_AND(fetched AND statement IN ('', 'SELECT')) AS is_result
  )), NULL) AS writing
FROM keyed AS k
GROUP BY
  REGEXP_REPLACE(source_key, @shard_date, r'\1/'),
  REGEXP_REPLACE(destination_key, @shard_date, r'\1/'),
{% if by_principal %}
  k.principal,
{% endif %}
  ignored_as
