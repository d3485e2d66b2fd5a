DELETE FROM {{ hashes }}
{% if others %}
WHERE added < @before AND person NOT IN (SELECT person FROM {{ people }})
{% else %}
WHERE person IN (SELECT person FROM {{ people }})
{% endif %}
