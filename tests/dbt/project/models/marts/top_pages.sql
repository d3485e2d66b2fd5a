select page, sum(views) as views from {{ ref('daily_traffic') }} group by page
