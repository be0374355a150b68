SELECT person INTO export.people FROM mart.lending;
