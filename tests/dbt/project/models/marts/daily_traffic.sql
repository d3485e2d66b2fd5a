{{ config(
    materialized='incremental',
    incremental_strategy='insert_overwrite',
    partition_by={'field': 'day', 'data_type': 'date'},
) }}

select date(viewed_at) as day, page, count(*) as views
from {{ source('raw', 'page_views') }}
{% if is_incremental() %}
where date(viewed_at) >= date_sub(current_date(), interval 1 day)
{% endif %}
group by day, page
