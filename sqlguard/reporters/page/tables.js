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
  ["Table", (table) => tableLink(table), "bare"],
  ["Defined as", (table) => table.definition?.kind || soft("unknown"), "short"],
  ...Object.entries(TABLE_COUNTS).map(([name, count]) => [name[0].toUpperCase() + name.slice(1), (table) => number(count(table)), "number"]),
];
const knowledgeOf = ({ definition }) => (!definition ? "no definition" : definition.isWhole ? "all columns known" : "some columns unknown");

// Each table that fits, with the column by which it does, if any. Whole names come before parts of names.
function searchedTables(some, query) {
  const text = query.trim().toLowerCase().replace(/[[\]"`]/g, "");
  const isWholly = (name) => `.${name.toLowerCase()}`.endsWith(`.${text}`);
  const matches = matcher(text);
  const byColumn = (fits) => some.map((table) => [table, columnsOf(table).find(({ name }) => fits(name, `${table.name}.${name}`))?.name]).filter(([, name]) => name);
  const found = [
    ...some.filter((table) => isWholly(table.name)).map((table) => [table]),
    ...byColumn((_, full) => isWholly(full)),
    ...searched(some, TABLE_COLUMNS, query).map((table) => [table]),
    ...byColumn((name, full) => matches(text.includes(".") ? full : name)),
  ];
  return [...grouped(found, ([table]) => table).values()].map(([best]) => best);
}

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
    const found = new Map(q.trim() ? searchedTables(kept, q) : kept.map((table) => [table]));
    const rows = [...found.keys()];
    const columnLink = (table) => link("table", { name: table.name, column: found.get(table) }, breakable(table.name), soft(` has column ${found.get(table)}`));
    const first = ["Table", (table) => (found.get(table) ? columnLink(table) : tableLink(table)), "bare"];
    return [counted(rows, tables, "table"), list(rows, [first, ...TABLE_COLUMNS.slice(1)])];
  });
}
