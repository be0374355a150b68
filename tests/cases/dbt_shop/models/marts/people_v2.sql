select c.{{ names_in(ref('people', v=1), without=['email']) | join(', c.') }}, k.region
from {{ ref('people', v=1) }} as c
left join {{ ref('countries') }} as k on k.code = c.country
