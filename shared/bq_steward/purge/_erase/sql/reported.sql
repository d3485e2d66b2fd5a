SELECT COUNT(DISTINCT key)
FROM {{ findings }}
WHERE scope = @request AND STARTS_WITH(key, @run)
