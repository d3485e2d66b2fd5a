{# The rollup's days, and with `sums` its activity. With `merges`, a piece is read anew first. #}
WITH
{% if merges %}
{% include "rollup_merge.sql" %}

{% else %}
marks AS (SELECT mark, marked_day AS day, read_at FROM {{ rollup }} WHERE mark IS NOT NULL)
{% if sums %}
, past AS (SELECT r.* EXCEPT (days), d.* FROM {{ rollup }} AS r CROSS JOIN UNNEST(r.days) AS d)
{% endif %}
{% endif %}

{% if sums %}
{% include "activity_sums.sql" %}

UNION ALL
{% endif %}
SELECT 'day' AS kind, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, details
FROM (
{% include "rollup_days.sql" %}

)
