"""The tables and views of the extensions that come with PostgreSQL, as its own catalogue lists them."""

_WITHOUT_RELATIONS = """adminpack amcheck autoinc bloom btree_gin btree_gist citext cube dblink dict_int dict_xsyn
    earthdistance file_fdw fuzzystrmatch hstore insert_username intagg intarray isn lo ltree moddatetime old_snapshot
    pageinspect pg_freespacemap pg_prewarm pg_surgery pg_trgm pg_visibility pg_walinspect pgcrypto pgrowlocks
    pgstattuple plpgsql postgres_fdw refint seg sslinfo tablefunc tcn tsm_system_rows tsm_system_time unaccent
    uuid-ossp xml2"""

EXTENSION_RELATIONS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(_WITHOUT_RELATIONS.split(), ()),
    "pg_buffercache": ("pg_buffercache",),
    "pg_stat_statements": ("pg_stat_statements", "pg_stat_statements_info"),
}
