select id as customer_id, lower(email) as email, country_code, plan, updated_at
from {{ source('raw', 'customers') }}
qualify row_number() over (partition by id order by updated_at desc) = 1
