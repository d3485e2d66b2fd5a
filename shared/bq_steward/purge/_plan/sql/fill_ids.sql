{# An empty or placeholder value would match many people's rows. #}
INSERT INTO {{ table }} (list, file_row, id)
SELECT DISTINCT _list, 0, _given.id
FROM (
{{ ask.ids }}
) AS _given
CROSS JOIN UNNEST(@kinds) AS _kind WITH OFFSET AS _list
WHERE _given.kind = _kind AND NOT REGEXP_CONTAINS({{ plain }}, @no_value)
{% if ask.key %}
UNION ALL
SELECT DISTINCT {{ key_list }}, 0, secret FROM {{ ask.key }} WHERE secret != ''
{% endif %}
