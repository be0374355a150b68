"""The rows that `schema --query` makes, and that `catalogue` reads."""

from typing import NamedTuple


class Row(NamedTuple):
    """A column of a table, a view or a key; or a synonym."""

    kind: str
    table_catalog: str
    table_schema: str
    table_name: str
    column_name: str
    ordinal_position: str
    data_type: str
    # `generated` or `hidden`.
    remark: str
    key_name: str
    ref_catalog: str
    ref_schema: str
    ref_table: str
    ref_column: str
    on_delete: str
    on_update: str


# The first and the last row, which show that none between was cut off.
BEGIN, END = "begin", "end"
