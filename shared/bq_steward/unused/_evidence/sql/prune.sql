DELETE FROM {{ table }} WHERE recorded_at < @before
