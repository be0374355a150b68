// The report's data, with names for its fields and the indexes that several views need.
const data = JSON.parse(document.getElementById("data").textContent);
const { findings, tables } = data;
const NO_SCHEMA = "(no schema)";
const NO_FOLDER = "(not defined)";
const FOLDER_DEPTH = 3;
const SEVERITIES = ["error", "warning", "note"];

const folderOf = (path, depth = Infinity) => `${path.split("/").slice(0, -1).slice(0, depth).join("/") || "."}/`;
// The folders that hold a file, the outermost first. `./` holds only the files at the top.
const foldersOf = (path) => [...new Set(path.split("/").map((_, depth) => folderOf(path, depth + 1)))];
const pathOf = (row) => data.paths[row.at[0]];
const usesOf = (table, role) => table.uses[role] || [];

function grouped(rows, keysOf) {
  const groups = new Map();
  for (const row of rows) {
    for (const key of new Set([keysOf(row)].flat())) {
      if (!groups.has(key)) groups.set(key, []);
      groups.get(key).push(row);
    }
  }
  return groups;
}
const largestFirst = (groups) => [...groups].sort((one, other) => other[1].length - one[1].length);

const schemaNames = new Map();
for (const [index, table] of tables.entries()) {
  const key = table.schema.toLowerCase();
  if (!schemaNames.has(key)) schemaNames.set(key, table.schema || NO_SCHEMA);
  table.index = index;
  table.lastPart = table.name.slice(table.schema.length).replace(/^\.+/, "");
  table.folder = table.definition ? folderOf(pathOf(table.definition), FOLDER_DEPTH) : NO_FOLDER;
  table.schema = schemaNames.get(key);
}
const tablesByName = new Map(tables.map((table) => [table.name, table]));

const rules = new Map(data.rules.map((rule) => [rule.name, rule]));
for (const finding of findings) finding.kind = rules.get(finding.rule).kind;
const findingsByRule = grouped(findings, (finding) => finding.rule);
const findingsByTable = grouped(findings, (finding) => finding.message.filter(Array.isArray).map(([, index]) => index));
const findingsOf = (table) => findingsByTable.get(table.index) || [];

// A tie is two stored tables that a join links. A pair is all the ties of two tables.
const joins = data.joins.map(([at, kind, source, target, isAcross, near, ties]) => ({
  at, kind, source, target, isAcross, near,
  ties: ties.map(([one, other, label, isAcross]) => ({ source: one, target: other, label, isAcross })),
}));
const pairKey = (one, other) => JSON.stringify([one, other].sort());
const joinsByPair = grouped(joins, (join) => join.ties.map((tie) => pairKey(tie.source, tie.target)));
const joinsByTable = grouped(joins, (join) => join.near);
const joinsOf = (table) => joinsByTable.get(table.index) || [];
const pairs = data.pairs.map(([source, target, labels]) =>
  ({ source, target, labels, places: joinsByPair.get(pairKey(source, target)).map((join) => join.at) }));
const flows = data.flows.map(([source, target, labels, places]) => ({ source, target, labels, places }));
// A fill makes a column of one table from a column of another. `*` is each of a table's columns but those left out.
const fills = data.fills.map(([target, targetColumn, source, sourceColumn, path, line, doubt, ...leftOut]) =>
  ({ target, targetColumn, source, sourceColumn, at: [path, line], isCertain: !doubt, leftOut }));
const gaps = data.gaps.map(([path, line, endLine, reason]) => ({ at: [path, line], endLine, reason }));
