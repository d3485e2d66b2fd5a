WITH minutes AS (
  SELECT
    LOWER(reservation_name) AS name,
    UNIX_SECONDS(period_start) AS began,
    IFNULL(slots_assigned, 0) AS baseline_slots,
    IF(
      max_slots > 0, max_slots, IFNULL(slots_assigned, 0) + IFNULL(autoscale.max_slots, 0)
    ) AS ceiling_slots,
    IFNULL(period_autoscale_slot_seconds, 0) AS scaled
  FROM {{ region }}.INFORMATION_SCHEMA.RESERVATIONS_TIMELINE
  WHERE period_start >= @since AND period_start < @until
    AND LOWER(reservation_name) IN UNNEST(@names)
),

-- Minutes that follow one another under one setting get the same number.
numbered AS (
  SELECT
    *,
    began - 60 * ROW_NUMBER() OVER (
      PARTITION BY name, baseline_slots, ceiling_slots ORDER BY began
    ) AS spell
  FROM minutes
)

SELECT
  name,
  MIN(began) AS began,
  MAX(began) + 60 AS ended,
  baseline_slots,
  ceiling_slots,
  SUM(scaled) AS scaled_slot_seconds
FROM numbered
GROUP BY name, baseline_slots, ceiling_slots, spell
