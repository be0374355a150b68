// The joins that `mine` lists, and the pairs of stored tables that they link.
const joinEnd = (end) => (typeof end === "number" ? tableLink(end) : end === "__subquery__" ? soft("a subquery") : breakable(end));
const labelText = (label) => (label ? breakable(label) : soft("no keys"));

// Its tables are named only if they are not those that the join itself names.
function tieText(tie, join) {
  const isPlain = pairKey(tie.source, tie.target) === pairKey(join.source, join.target);
  return [labelText(tie.label), !isPlain && soft(" of ", tableLink(tie.source), " and ", tableLink(tie.target))];
}

const JOIN_COLUMNS = [
  ["Join", (join) => [joinEnd(join.source), " ", soft(join.kind), " ", joinEnd(join.target)], "bare"],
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

// The pairs that some joins link, each with only those joins and their keys.
function pairsAmong(some, keeps) {
  const groups = grouped(some, (join) => join.ties.filter(keeps).map((tie) => pairKey(tie.source, tie.target)));
  const narrowed = pairs.flatMap((pair) => {
    const key = pairKey(pair.source, pair.target);
    const own = groups.get(key) || [];
    const used = new Set(own.flatMap((join) => join.ties).filter((tie) => pairKey(tie.source, tie.target) === key).map((tie) => wordsOf(tie.label)));
    return own.length ? { ...pair, labels: pair.labels.filter((label) => used.has(wordsOf(label))), places: own.map((join) => join.at) } : [];
  });
  return narrowed.sort((one, other) => other.places.length - one.places.length);
}
// The same for a join's keys whichever table it names first.
const wordsOf = (label) => label.toLowerCase().split(/, | = /).sort().join();

// Where schemas are set at run time, as in much of dbt, folders say more.
function usualGrouping() {
  const placed = pairs.filter((pair) => tables[pair.source].schema !== NO_SCHEMA).length;
  const defined = pairs.filter((pair) => tables[pair.source].definition).length;
  return defined > 2 * placed && new Set(tables.map((table) => table.folder)).size > 2 ? "folder" : "schema";
}

function joinsView(given) {
  if (!joins.length) return el("h2", {}, "No joins");
  const controls = [
    search("Search"),
    choice("across", "Any join", joins, (join) => (join.isAcross ? "across schemas" : "")),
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
        row && el("h2", {}, `${row} with ${column} `, link("joins", { ...values, row: "", column: "" }, "Show all")),
        section("Pairs of tables", pairsAmong(rows, isInCell), PAIR_COLUMNS),
        section("Joins", rows, JOIN_COLUMNS)),
    ];
  });
}
