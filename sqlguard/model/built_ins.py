"""Names that servers provide, and that the parser does not know."""

from sqlguard.model.dialects import word_set

# The parser takes these for columns: words that a function takes as an argument, and values that a server provides.
ARGUMENT_WORDS = word_set(
    """year years yy yyyy quarter qq q month months mm m mon dayofyear dy y day days dd d week weeks wk ww weekday dw
    w hour hours hh minute minutes mi n second seconds ss s millisecond ms microsecond mcs nanosecond ns epoch dow
    doy isoweek isoyear iso_week isowk isoww dayofweek date datetime time timestamp tzoffset tz decade century
    millennium hrs mins secs yr yrs mons qtr wy woy dom epoch_second epoch_millisecond epoch_microsecond
    epoch_nanosecond timezone_hour timezone_minute monday tuesday wednesday thursday friday saturday sunday ignore
    abort fail rollback nfc nfd nfkc nfkd"""
)
PSEUDO_COLUMNS = word_set(
    """uid localtimestamp localtime dbtimezone sessiontimezone current_catalog current_path current_database
    connect_by_isleaf connect_by_iscycle column_value object_id object_value sqlerrm sqlstate found row sys_guid
    grouping__id _dbt_max_partition"""
)
KEYWORDS = ARGUMENT_WORDS | PSEUDO_COLUMNS
# Aggregates that sqlglot takes for a project's own functions.
AGGREGATES = word_set(
    """checksum_agg every json_arrayagg jsonb_agg range_agg range_intersect_agg stats_mode stdevp varp wm_concat
    xmlagg"""
)
# Common functions that are surely no aggregates.
SCALAR_FUNCTIONS = word_set(
    """age btrim choose datalength date_part datename db_name hashbytes isdate isnumeric nchar object_name parsename
    patindex quotename replicate schema_name str stuff timezone to_json to_jsonb to_timestamp trunc unaccent"""
)
_FAMILIES = (
    *("array_", "current_", "dblink", "enum_", "inet_", "json_", "jsonb_", "list_", "lo_", "make_", "pg_"),
    *("quote_", "range_", "regexp_", "st_", "string_", "to_", "ts_", "txid_", "uuid_", "xml", "xpath"),
)
_NAMES = word_set(
    """abbrev age area bit_count box broadcast btrim center circle clock_timestamp col_description convert_from
    convert_to crosstab crypt currval date_part daterange decode diagonal diameter digest every family field
    find_in_set format_type gcd generate_subscripts get_bit get_byte has_column_privilege has_function_privilege
    has_schema_privilege has_table_privilege height hmac host hostmask hstore instr int4range int8range
    is_normalized isclosed isempty isfinite isopen lastval lcm line lower_inc lower_inf masklen min_scale mod money
    name netmask network nextval now npoints num_nonnulls num_nulls numnode numrange obj_description octet_length
    overlaps parse_ident path phraseto_tsquery plainto_tsquery point polygon position query_to_xml querytree radius
    row_to_json scale set_bit set_byte set_config set_masklen setseed setval setweight similarity slope strip
    table_to_xml text timeofday timezone trim_array trim_scale tsrange tstzrange tsvector_to_array unaccent unistr
    upper_inc upper_inf websearch_to_tsquery width"""
)


def is_built_in(name: str) -> bool:
    """For a function's name in lower case. A name in one of the large families only may be."""
    return name in _NAMES or name.startswith(_FAMILIES)
