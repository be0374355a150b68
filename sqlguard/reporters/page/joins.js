// The joins that `mine` lists, and the pairs of stored tables that they link.
function joinEnd(name, join) {
  const table = knownTable(name, pathOf(join));
  return table && join.tables.includes(name) ? tableLink(table, name) : name === "__subquery__" ? soft("a subquery") : breakable(name);
}
const labelText = (label) => (label ? breakable(label) : soft("no keys"));

// Its tables are named only if they are not those that the join itself names.
function tieText(tie, join) {
  const isPlain = pairKey(tie.source.name, tie.target.name) === pairKey(join.source, join.target);
  return [labelText(tie.label), !isPlain && soft(" of ", tableLink(tie.source), " and ", tableLink(tie.target))];
}

const JOIN_COLUMNS = [
  ["Join", (join) => [joinEnd(join.source, join), " ", soft(join.kind), " ", joinEnd(join.target, join)], "bare"],
  ["On", (join) => few(join.ties, (tie) => tieText(tie, join)), "wide"],
  ["Where", (join) => place(join.at), "wide bare"],
];
const PAIR_COLUMNS = [
  ["Table", (pair) => tableLink(pair.source), "name"],
  ["Joined to", (pair) => (pair.source === pair.target ? soft("itself") : tableLink(pair.target)), "name"],
  ["On", (pair) => few(pair.labels.length ? pair.labels : [""], labelText)],
  ["Joins", (pair) => number(pair.places.length), "number"],
  ["Where", (pair) => places(pair.places), "wide bare"],
];

const pairsAmong = (some, keeps) => edgesOf(some.flatMap((join) => join.ties.filter(keeps)));

// Where schemas are set at run time, as in much of dbt, folders say more.
function usualGrouping() {
  const placed = pairs.filter((pair) => pair.source.schema !== NO_SCHEMA).length;
  const defined = pairs.filter((pair) => pair.source.definition).length;
  return defined > 2 * placed && new Set(tables.map((table) => table.folder)).size > 2 ? "folder" : "schema";
}

function joinsView(given) {
  if (!joins.length) return el("h2", {}, "No joins");
  const controls = [
    search("Search"),
    choice("across", "Any join", joins, (join) => (join.is_across ? "across schemas" : "")),
    folderChoice(joins),
    menu("by", "Group", [["schema", "Matrix of schemas"], ["folder", "Matrix of folders of definition"]]),
  ];
  return filtered("joins", { by: usualGrouping(), ...given }, controls, (values, keeps) => {
    const { by, row, column } = values;
    const chosen = searched(joins.filter(keeps), JOIN_COLUMNS, values.q);
    const isInCell = (tie) => !row || cellOf(tie, by) === pairKey(row, column);
    const rows = row ? chosen.filter((join) => join.ties.some(isInCell)) : chosen;
    return [
      counted(chosen, joins, "join"),
      matrix(chosen, values),
      el("div", { id: "chosen" },
        row && el("h2", { tabindex: -1 }, `${row} with ${column} `, link("joins", { ...values, row: "", column: "" }, "Show all")),
        row && !rows.length && remark("None of the joins that are counted above is in this cell."),
        section("Pairs of tables", pairsAmong(rows, isInCell), PAIR_COLUMNS),
        section("Joins", rows, JOIN_COLUMNS)),
    ];
  });
}
