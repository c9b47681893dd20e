{% test is_lower(model, column_name) %}
select * from {{ model }} where {{ column_name }} != lower({{ column_name }})
{% endtest %}
