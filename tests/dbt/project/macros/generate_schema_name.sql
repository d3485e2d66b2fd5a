{% macro generate_schema_name(custom, node) %}{{ return(custom or target.schema) }}{% endmacro %}
