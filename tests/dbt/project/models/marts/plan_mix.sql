{{ config(materialized='view') }}

select plan, count(*) as customers from {{ ref('customers') }} group by plan
