{# Who read what, and to build what, straight from the log and the job history. #}
WITH
{% include "activity_facts.sql" %},

past AS (SELECT * FROM facts)

{% include "activity_sums.sql" %}
