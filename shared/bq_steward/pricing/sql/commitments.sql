-- A pending one counts: it is paid for as soon as Google has the slots.
SELECT LOWER(edition) AS edition, commitment_plan AS plan, SUM(slot_count) AS slots
FROM {{ region }}.INFORMATION_SCHEMA.CAPACITY_COMMITMENTS
WHERE slot_count > 0
GROUP BY 1, 2
