WITH routes AS (
  SELECT format_version, scope, key, recorded_at, body
  FROM {{ routes }}
{% if recent %}
  WHERE recorded_at >= TIMESTAMP_SUB(CURRENT_TIMESTAMP(), INTERVAL {{ days }} DAY)
{% endif %}
),

stored AS (
  SELECT FALSE AS is_refusal, format_version, key, recorded_at, body, key AS subject
  FROM routes
{% if refusals %}
  UNION ALL
  -- Mart accounts write here. However much they write, the answer stays in proportion to the routes.
  SELECT
    TRUE,
    format_version,
    SUBSTR(key, 1, 4000),
    recorded_at,
    SUBSTR(body, 1, 4000),
    IF(scope IN UNNEST(@models) AND key IN (SELECT key FROM routes), CONCAT(scope, ' ', key), '')
  FROM {{ refusals }}
  WHERE recorded_at >= TIMESTAMP_SUB(CURRENT_TIMESTAMP(), INTERVAL {{ days }} DAY)
{% endif %}
)

SELECT is_refusal, format_version, key, recorded_at, body, subject
FROM stored
WHERE TRUE
QUALIFY ROW_NUMBER() OVER (
  PARTITION BY is_refusal, subject ORDER BY recorded_at DESC, body
) <= {{ depth }}
ORDER BY recorded_at DESC, subject, body
