{% macro default__whole_name(first, last) %}{{ dbt.concat([first, "' '", last]) }}{% endmacro %}

{% macro names_in(relation, without=[]) %}
  {% set names = adapter.get_columns_in_relation(relation) | map(attribute='name') | map('lower') %}
  {{ return(names | reject('in', without) | list) }}
{% endmacro %}

{% macro stacked(relations) %}
  {% set every = [] %}
  {% for relation in relations %}
    {% for name in names_in(relation) if name not in every %}{% do every.append(name) %}{% endfor %}
  {% endfor %}
  {% for relation in relations %}
    {% set own = names_in(relation) %}
    select {% for name in every %}{{ name if name in own else 'null' }} as {{ name }}{{ ', ' if not loop.last }}{% endfor %}
    from {{ relation }}
    {% if not loop.last %}union all{% endif %}
  {% endfor %}
{% endmacro %}

{% macro named_query(name) %}with {{ name }} as ({{ caller() }}){% endmacro %}

{% macro generate_alias_name(custom_alias_name, node) -%}
  {%- if custom_alias_name -%}{{ custom_alias_name | trim }}
  {%- elif node.version -%}{{ node.name }}_v{{ node.version }}
  {%- else -%}{{ node.name | replace('stg_', '') ~ '_clean' if node.name.startswith('stg_') else node.name }}
  {%- endif -%}
{%- endmacro %}
