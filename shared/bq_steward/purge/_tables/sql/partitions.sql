SELECT DISTINCT {{ start }} AS _start
FROM {{ table }}
WHERE {{ test }}
