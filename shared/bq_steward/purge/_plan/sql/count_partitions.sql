SELECT COUNT(*)
FROM (SELECT DISTINCT {{ partition }} AS _changed FROM {{ table }} WHERE {{ test }})
