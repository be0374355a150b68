select
  id,
  {{ kit.tidy('email') }} as email,
  {{ kit.whole_name('first_name', 'last_name') }} as full_name,
  country,
  x_tier
from {{ source('app', 'customers') }}
