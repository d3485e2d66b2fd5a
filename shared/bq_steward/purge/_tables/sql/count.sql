SELECT _shard, COUNT(*) AS total, COUNTIF(_hit) AS matching{% if loose %}, COUNTIF(_near) AS near{% endif %}

FROM (
  SELECT {% if single %}0 AS {% endif %}_shard, ({{ test }}) AS _hit{% if loose %}, ({{ loose }}) AS _near{% endif %}

  FROM {{ rows.source }}
  WHERE {{ rows.partitions }}
)
GROUP BY _shard
