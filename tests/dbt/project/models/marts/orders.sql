{{ config(
    materialized='incremental',
    unique_key='order_id',
    cluster_by='customer_id',
    on_schema_change='append_new_columns',
) }}

select * from {{ ref('stg_orders') }}
{% if is_incremental() %}
where ordered_at >= (select max(ordered_at) from {{ this }})
{% endif %}
