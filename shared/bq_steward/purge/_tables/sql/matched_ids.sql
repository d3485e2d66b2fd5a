SELECT DIV(file_row, {{ bits }}) AS word, BIT_OR(CAST(1 AS INT64) << MOD(file_row, {{ bits }})) AS bits
FROM {{ ids }}
WHERE list = {{ number }} AND {{ id }} IN ({{ values }})
GROUP BY word
