SELECT scope, MAX(recorded_at)
FROM {{ findings }}
WHERE recorded_at >= @since
GROUP BY scope
