SELECT job_id FROM {{ region }}.INFORMATION_SCHEMA.JOBS WHERE creation_time >= @now
{% if sharing %}
UNION ALL
SELECT job_id FROM {{ region }}.INFORMATION_SCHEMA.SHARED_DATASET_USAGE WHERE job_start_time >= @now
{% endif %}
LIMIT 1
