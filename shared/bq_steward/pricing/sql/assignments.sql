SELECT
  LOWER(reservation_name) AS name,
  LOWER(assignee_type) AS kind,
  assignee_id AS assignee,
  job_type
FROM {{ region }}.INFORMATION_SCHEMA.ASSIGNMENTS
ORDER BY assignee, job_type
