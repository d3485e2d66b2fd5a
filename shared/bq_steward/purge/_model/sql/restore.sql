{# A row travels whole and each column is named once, since a statement may have only 1 MB. #}
INSERT INTO {{ table }} ({{ columns }})
SELECT {{ values }}
{% include "lacking.sql" %}
