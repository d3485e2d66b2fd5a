SELECT table_name, partition_id, last_modified_time
FROM {{ dataset }}.INFORMATION_SCHEMA.PARTITIONS
{# Literals, since the view refuses to look at more than 1,000 tables. #}
WHERE table_name IN ({% for name in names %}{{ name }}{% if not loop.last %}, {% endif %}{% endfor %})
  AND (last_modified_time IS NULL OR last_modified_time >= @since)
