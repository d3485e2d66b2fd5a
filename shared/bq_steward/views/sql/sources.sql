SELECT DISTINCT scope FROM {{ reviews }}
