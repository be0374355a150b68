{{ config({'alias': 'all_people', 'schema': 'export'}) }}
{{ stacked([ref('people', version=1), ref('people')]) }}
