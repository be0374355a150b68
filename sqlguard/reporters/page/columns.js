// A table's columns.
const columnsOf = (table) => table.definition?.columns || [];
const columnsSection = (table) => section("Columns", columnsOf(table), [["Column", ([name, type]) => [name, " ", soft(type)]]]);
