// A table's columns, with where their values come from and go. The steps are those of `columns --trace`.
const STAR = "*";
const DEAD_ENDS = {
  "not analysed": "SQL that was not analysed", placeholder: "a placeholder, which may be any table", unknown: "something unknown",
  parameter: "a parameter", function: "a function", "row count": "a count of rows", constant: "a constant", default: "its default",
};
const columnKey = (table, name) => JSON.stringify([table.name, name.toLowerCase()]);
const stepsInto = grouped(steps, (step) => columnKey(step.target, step.column_name));
const stepsFrom = grouped(steps.filter((step) => step.source), (step) => columnKey(step.source, step.source_column));
const tracedColumns = grouped(
  steps.flatMap((step) => [[step.target, step.column_name], [step.source, step.source_column]]), ([table]) => table);

// Those that its definition lists, and then those that scripts show it to have.
function columnsOf(table) {
  if (!table.columns) {
    const seen = (tracedColumns.get(table) || []).map(([, name]) => [name]).sort(([one], [other]) => (one === STAR) - (other === STAR));
    const all = grouped([...(table.definition?.columns || []), ...seen], ([name]) => name.toLowerCase());
    table.columns = [...all.values()].map(([[name, type, nullable]]) => ({ name, type, nullable }));
  }
  return table.columns;
}

// A hop is all the steps to one column, or to one kind of dead end.
function hopsOf(some = [], end, column) {
  const groups = grouped(some, (step) => (step[end] ? columnKey(step[end], step[column]) : step.how));
  return [...groups].map(([key, own]) =>
    ({ ...own[0], key, table: own[0][end], name: own[0][column], certain: own.some((step) => step.certain), places: own.map((step) => step.at) }));
}
const sourcesOf = (key) => hopsOf(stepsInto.get(key), "source", "source_column");
const targetsOf = (key) => hopsOf(stepsFrom.get(key), "target", "column_name");

const hopLink = ({ table, name, certain, how }) => (table
  ? [link("table", { name: table.name, column: name }, breakable(`${table.name}.${name}`)), !certain && soft(" (possibly)")]
  : el("em", {}, DEAD_ENDS[how]));
const hopText = (hop) => [hopLink(hop), el("div", { class: "soft" }, places(hop.places))];

// Depth first. A column that several ways lead to is followed once.
function trace(key) {
  const [lines, seen] = [[], new Set([key])];
  const pending = sourcesOf(key).map((hop) => [hop, 0]).reverse();
  while (pending.length) {
    const [hop, depth] = pending.pop();
    const isNew = !seen.has(hop.key);
    seen.add(hop.key);
    const mark = !hop.table ? [" at ", place(hop.at)] : hop.is_origin ? " (source)" : !isNew && " (see above)";
    lines.push(el("div", { class: "hop", style: `margin-left: ${10 * Math.min(depth, 12)}px` }, "← ", hopLink(hop), mark && soft(mark)));
    if (isNew) pending.push(...sourcesOf(hop.key).map((each) => [each, depth + 1]).reverse());
  }
  return lines;
}

const typeText = ({ name, type, nullable }) =>
  (name === STAR ? "those not listed" : [type?.toLowerCase(), { true: "null", false: "not null" }[nullable]].filter(Boolean).join(" "));

function columnsSection(table, chosen = "") {
  const rows = columnsOf(table);
  const isChosen = ({ name }) => name.toLowerCase() === chosen.toLowerCase();
  function cameFrom({ name }) {
    const key = columnKey(table, name);
    const hops = sourcesOf(key);
    // On paper, every column's trace would fill pages, so only those that were opened are there.
    const goesOn = (!isWhole || memory.open.includes(key)) && hops.some((hop) => stepsInto.has(hop.key));
    return [few(hops, hopText), goesOn && expander("Trace", () => trace(key), key)];
  }
  const title = (row) => [el("span", isChosen(row) ? { id: "column", tabindex: -1 } : {}, breakable(row.name)), " ", soft(typeText(row))];
  return section("Columns", rows, [
    ["Column", title, "name bare"],
    ["Comes from", cameFrom, "half"],
    ["Goes into", ({ name }) => few(targetsOf(columnKey(table, name)), hopLink), "half"],
  ], { step: Math.max(SECTION_ROWS, rows.findIndex(isChosen) + 1) });
}
