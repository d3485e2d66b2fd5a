select id as order_id, customer_id, cents / 100 as amount, ordered_at
from {{ source('raw', 'orders') }}
