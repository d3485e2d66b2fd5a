SELECT TO_HEX(SHA256(outer_pad || inner_pad)) FROM {{ table }} LIMIT 2
