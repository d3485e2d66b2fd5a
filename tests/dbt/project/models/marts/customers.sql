{{ config(grants={'roles/bigquery.dataViewer': var('customer_readers', ['group:support@acme.example'])}) }}

select customer_id, email, plan, countries.country
from {{ ref('stg_customers') }} as customers
left join {{ ref('countries') }} as countries on customers.country_code = countries.code
