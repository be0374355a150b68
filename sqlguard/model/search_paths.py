"""The entries of a name's search path that are not schemas."""

# The configured default schema, or wherever else a bare name would be.
DEFAULT = ""
# Oracle's public synonyms, which are looked for last. It is also their schema, which no statement can spell.
PUBLIC_SYNONYMS = "(public)"
