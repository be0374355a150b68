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
const pathOf = (row) => row.at[0];
const atOf = (row) => [row.script_name ?? row.path, row.line];

// A list is its fields' names and then its rows, in which each text is given by its number.
function rowsOf(name) {
  const [fields, ...rows] = data.rows[name];
  const unpacked = (value) => (typeof value === "string" ? data.texts[value] : Array.isArray(value) ? value.map(unpacked) : value);
  return rows.map((row) => Object.fromEntries(fields.map((field, at) => [field, unpacked(row[at])]))).map(placed);
}
const placed = (row) => Object.assign(row, { at: atOf(row) });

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
const tablesByName = new Map();
function enrol(table) {
  const key = table.schema.toLowerCase();
  if (!schemaNames.has(key)) schemaNames.set(key, table.schema || NO_SCHEMA);
  table.lastPart = table.name.slice(table.schema.length).replace(/^\.+/, "");
  table.folder = table.definition ? folderOf(pathOf(table.definition), FOLDER_DEPTH) : NO_FOLDER;
  table.schema = schemaNames.get(key);
  tablesByName.set(table.name, table);
  return table;
}
tables.forEach(enrol);
// A placeholder is its script's own.
const knownTable = (name, path) => tablesByName.get(`${name} in ${path}`) || tablesByName.get(name);
// A key or a trace may lead to a table that none of the scripts names.
function tableNamed(name, path) {
  if (!knownTable(name, path)) tables.push(enrol({ name, schema: name.split(".").slice(0, -1).join("."), spellings: {} }));
  return knownTable(name, path);
}

const uses = grouped(rowsOf("uses"), (use) => tableNamed(use.table));
// Each script's uses of a table in one role.
const usesOf = (table, role) => (table[role] ??= [...grouped((uses.get(table) || []).filter((use) => use.role === role), pathOf).values()]);

// A tie is two stored tables that a join links, or that data flows between.
const tieOf = (at, [source, target, label, labelBack, isAcross]) =>
  ({ at, source: tableNamed(source), target: tableNamed(target), label, labelBack, isAcross });
const joins = rowsOf("joins").map((join) => ({ ...join, ties: join.ties.map((tie) => tieOf(join.at, tie)) }));
const joinsByTable = grouped(joins, (join) => join.tables.map((name) => tableNamed(name, join.script_name)));
const joinsOf = (table) => joinsByTable.get(table) || [];
const pairKey = (one, other) => JSON.stringify([one, other].sort());

// An edge is all the ties of two tables, with their labels, the commonest first. The busiest edges come first.
function edgesOf(ties, keyOf = (tie) => pairKey(tie.source.name, tie.target.name)) {
  return largestFirst(grouped(ties, keyOf)).map(([, own]) => {
    const { source, target } = own[0];
    const labels = grouped(own.map((tie) => (tie.source === source ? tie.label : tie.labelBack)), (label) => label.toLowerCase());
    return { source, target, labels: largestFirst(labels).map(([, [label]]) => label).filter(Boolean), places: own.map((tie) => tie.at) };
  });
}
const pairs = edgesOf(joins.flatMap((join) => join.ties));
const flows = edgesOf(rowsOf("flows").map((row) => tieOf(row.at, [row.source, row.target, row.label])),
  (tie) => JSON.stringify([tie.source.name, tie.target.name]));
const keys = rowsOf("keys").map((key) => ({ ...key, child: tableNamed(key.table), parent: tableNamed(key.ref_table) }));
const steps = rowsOf("steps").map((step) =>
  ({ ...step, target: tableNamed(step.table), source: step.source_table && tableNamed(step.source_table) }));
const [unreadParts, unreadFiles, exceptions] = [rowsOf("gaps"), data.unread.map(placed), data.exceptions.map(placed)];
const gaps = [...unreadParts, ...unreadFiles];

const spellings = new Map(tables.flatMap((table) => [table.name.toLowerCase(), ...Object.keys(table.spellings)].map((text) => [text, table])));
const spellingLengths = [...new Set([...spellings.keys()].map((text) => text.length))].sort((one, other) => other - one);

// A table may be named `row` or `keys`, as words of a message are.
function tableCalled(text, finding) {
  const table = knownTable(text, pathOf(finding)) || spellings.get(text.toLowerCase());
  const isUsed = () => /\P{L}/u.test(text) && uses.get(table)?.some((use) => pathOf(use) === pathOf(finding));
  return table && (/\.|^\{file /.test(text) || finding.names.includes(text.toLowerCase()) || isUsed()) && table;
}

// A message in pieces. One that names a table is that text and the table.
function piecesOf(finding) {
  const { message } = finding;
  const pieces = [];
  let done = 0;
  // A table's name starts neither inside another name, nor where the message speaks of a column.
  for (const { index } of message.matchAll(/(?<![\w.#@])(?<!no column )\S/g)) {
    const texts = index < done ? [] : spellingLengths.filter((length) => !/\w/.test(message[index + length] ?? "")).map((length) => message.substr(index, length));
    const text = texts.find((each) => tableCalled(each, finding));
    if (text) pieces.push(message.slice(done, index), [text, tableCalled(text, finding)]);
    if (text) done = index + text.length;
  }
  return [...pieces, message.slice(done)];
}

const rules = new Map(data.rules.map((rule) => [rule.name, rule]));
for (const finding of findings) Object.assign(finding, { kind: rules.get(finding.rule).kind, pieces: piecesOf(finding) });
const findingsByRule = grouped(findings, (finding) => finding.rule);
const findingsByTable = grouped(findings, (finding) => finding.pieces.filter(Array.isArray).map(([, table]) => table));
const findingsOf = (table) => findingsByTable.get(table) || [];
