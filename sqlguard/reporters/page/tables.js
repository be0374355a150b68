// The list of stored tables.
const TABLE_COUNTS = {
  findings: (table) => findingsOf(table).length,
  readers: (table) => usesOf(table, "reads").length,
  writers: (table) => usesOf(table, "writes").length,
  joins: (table) => joinsOf(table).length,
};
const TABLE_ORDERS = new Map([
  ["", ["Most used first", (table) => TABLE_COUNTS.readers(table) + TABLE_COUNTS.writers(table)]],
  ["findings", ["Most findings first", TABLE_COUNTS.findings]],
  ["writers", ["Most writers first", TABLE_COUNTS.writers]],
  ["joins", ["Most joined first", TABLE_COUNTS.joins]],
  ["name", ["By name", () => 0]],
]);
const TABLE_COLUMNS = [
  ["Table", (table) => tableLink(table.index), "bare"],
  ["Defined as", (table) => table.definition?.kind || soft("unknown"), "short"],
  ...Object.entries(TABLE_COUNTS).map(([name, count]) => [name[0].toUpperCase() + name.slice(1), (table) => number(count(table)), "number"]),
];
const knowledgeOf = ({ definition }) => (!definition ? "no definition" : definition.isWhole ? "all columns known" : "some columns unknown");

function tablesView(given) {
  const controls = [
    search("Search tables and columns"),
    choice("schema", "Any schema", tables, (table) => table.schema),
    choice("folder", "Defined in any folder", tables, (table) => table.folder),
    choice("known", "Known or not", tables, knowledgeOf),
    menu("order", "Order", [...TABLE_ORDERS].map(([value, [text]]) => [value, text])),
  ];
  return filtered("tables", given, controls, ({ q, order }, keeps) => {
    const [, weight] = TABLE_ORDERS.get(order);
    const kept = tables.filter(keeps).sort((one, other) => weight(other) - weight(one));
    const named = new Set(searched(kept, TABLE_COLUMNS, q));
    const matches = matcher(q);
    const column = (table) => !named.has(table) && columnsOf(table).find(({ name }) => matches(name))?.name;
    const rows = [...named, ...kept.filter(column)];
    const first = ["Table", (table) => [tableLink(table.index), column(table) && soft(` has column ${column(table)}`)], "bare"];
    return [counted(rows, tables, "table"), list(rows, [first, ...TABLE_COLUMNS.slice(1)])];
  });
}
