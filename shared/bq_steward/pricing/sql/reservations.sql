SELECT
  LOWER(reservation_name) AS name,
  LOWER(edition) AS edition,
  IFNULL(slot_capacity, 0) AS baseline_slots,
  IFNULL(max_slots, 0) AS predictable_slots,
  IFNULL(autoscale.max_slots, 0) AS scaling_slots,
  NOT IFNULL(ignore_idle_slots, FALSE) AS borrows
FROM {{ region }}.INFORMATION_SCHEMA.RESERVATIONS
