{#
  The tables of a WITH clause, up to `facts`: a row for each table that a job read, wrote, or
  failed for want of (a miss). The source of a write is ''.
#}
entries AS (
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
    IFNULL(SPLIT(job, '/')[SAFE_OFFSET(1)], '') AS project,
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
    MAX(parent) AS parent,
    -- An error writes P:D.T, and only a project's name can have another colon.
    REGEXP_REPLACE(
      MAX(COALESCE(
        REGEXP_EXTRACT(error, r'Not found: Table ([^\s,;]+?\.[^,;$@]+?)(?: was not found|[,;$@]| at \[|$)'),
        REGEXP_EXTRACT(error, r'(\S+\*) does not match any table')
      )),
      r':([^:.]+\.[^:.]+)$', r'.\1'
    ) AS missed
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
    * EXCEPT (sources, named, named_tables, named_views, query, source),
    CASE WHEN source = '' THEN 'write' WHEN source LIKE '!%' THEN 'miss' ELSE 'read' END AS kind,
    LTRIM(source, '!') AS touched,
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
{% if knows_datasets %}
      -- Any words with a dot between them pass for a name, such as those of an email address.
      ARRAY(
        SELECT name FROM UNNEST(named) AS name
        WHERE REGEXP_EXTRACT(name, r'^(.*)\.') IN UNNEST(@datasets)
      ) AS named_tables,
{% else %}
      named AS named_tables,
{% endif %}
      ARRAY(SELECT name FROM UNNEST(named) AS name WHERE name IN UNNEST(@views)) AS named_views
    FROM described
  )
  CROSS JOIN UNNEST(ARRAY(
    SELECT DISTINCT name
    FROM UNNEST(ARRAY_CONCAT(
      SPLIT(sources),
      IF(lists_nothing, named_tables, named_views),
      ['', IFNULL(CONCAT('!', missed), '')]
    )) AS name
  )) AS source
  WHERE IF(
    source = '',
    worked AND REGEXP_CONTAINS(destination, @wanted),
    REGEXP_CONTAINS(LTRIM(source, '!'), @wanted)
      AND NOT REGEXP_CONTAINS(source, r'\._[^.]*\.anon[^.]*$')
  )
),

-- Each run of a script has a temporary dataset of its own. Runs that move data alike get one key,
-- unless we see only the way in or the way out, and Data Lineage may know the rest by its name.
keyed AS (
  SELECT
    * EXCEPT (destination),
    IFNULL(REPLACE(touched, script, shape), touched) AS source,
    IFNULL(REPLACE(destination, script, shape), destination) AS destination
  FROM (
    SELECT
      *,
      IF(
        LOGICAL_OR(STRPOS(touched, script) > 0) OVER run
          AND LOGICAL_OR(kind = 'read' AND STRPOS(touched, script) = 0) OVER run,
        CONCAT('_script#', CAST(SUM(ABS(MOD(FARM_FINGERPRINT(REGEXP_REPLACE(
          REPLACE(CONCAT(touched, '>', IFNULL(destination, ''), '>'), script, ''), r'\d{8}>', '>'
        )), 1000000000000))) OVER run AS STRING)),
        NULL
      ) AS shape,
      MIN(began) OVER run AS run_began
    FROM touches
    WINDOW run AS (PARTITION BY IFNULL(script, job))
  )
  -- A piece reads past its ends, so as to see its own runs whole. The others are its neighbours',
  -- except for what an earlier run, such as a session, did after its own piece stopped reading.
  WHERE (run_began >= @start OR happened >= @unseen)
{% if has_end %}
    AND run_began < @finish
{% endif %}
),

-- A column that only some kinds need is NULL for the others, which costs nothing to store.
facts AS (
  SELECT
    kind,
    REGEXP_REPLACE(source, @shard_date, r'\1/') AS source_key,
    REGEXP_REPLACE(destination, @shard_date, r'\1/') AS destination_key,
    shape,
    IF(kind = 'read' AND source = destination, 'own_output', ignored) AS ignored,
    principal,
    project,
    how,
    kind = 'read' AND untraced AS untraced,
    kind = 'write' AND fetched AND statement IN ('', 'SELECT') AS is_result,
    IF(kind = 'write', edition, NULL) AS edition,
    source,
    destination,
    IF(shape IS NULL, NULL, script) AS script,
    IF(kind = 'read', NULL, TO_JSON_STRING(STRUCT(job, dbt_node, labels))) AS last_job,
    DATE(GREATEST(run_began, @start)) AS day,
    1 AS times,
    happened AS last_at,
    IF(kind = 'write', began, NULL) AS first_at,
    IF(kind = 'write' AND reserved IS NOT TRUE, bytes_billed, NULL) AS bytes_billed,
    IF(kind = 'write' AND reserved, slot_ms, NULL) AS slot_ms
  FROM keyed
)
