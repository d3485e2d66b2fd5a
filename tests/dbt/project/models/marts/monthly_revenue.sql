{{ config(materialized='view', grants={'roles/bigquery.dataViewer': ['group:finance@acme.example']}) }}

select date_trunc(day, month) as month, sum(revenue) as revenue
from {{ ref('daily_revenue') }}
group by month
