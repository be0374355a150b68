// A table's columns, with where their values come from and go.
const STAR = "*";
const fillsBy = { target: grouped(fills, (fill) => fill.target), source: grouped(fills, (fill) => fill.source) };
const columnKey = (index, name) => `${index}.${name.toLowerCase()}`;
const fillsByColumn = Object.fromEntries(["target", "source"].map((end) =>
  [end, grouped(fills, (fill) => columnKey(fill[end], fill[`${end}Column`]))]));

// Those that its definition lists, and then those that scripts show it to have.
function columnsOf(table) {
  if (!table.columns) {
    const seen = ["target", "source"].flatMap((end) => (fillsBy[end].get(table.index) || []).map((fill) => [fill[`${end}Column`], ""]));
    const all = [...(table.definition?.columns || []), ...seen.filter(([name]) => name !== STAR), ...seen.filter(([name]) => name === STAR)];
    table.columns = [...grouped(all, ([name]) => name.toLowerCase()).values()].map(([[name, type]]) => ({ name, type }));
  }
  return table.columns;
}

// The columns one step from a column that is at the `own` end of their fills.
function neighbours(index, name, own, other) {
  const copied = name === STAR ? [] : (fillsByColumn[own].get(columnKey(index, STAR)) || []).filter((fill) =>
    fill[`${other}Column`] === STAR && !fill.leftOut.includes(name.toLowerCase()));
  const steps = [...(fillsByColumn[own].get(columnKey(index, name)) || []), ...copied].map((fill) =>
    ({ ...fill, index: fill[other], name: copied.includes(fill) ? name : fill[`${other}Column`] }));
  return [...grouped(steps, (step) => columnKey(step.index, step.name)).values()].map((same) =>
    ({ index: same[0].index, name: same[0].name, isCertain: same.some((step) => step.isCertain), places: same.map((step) => step.at) }));
}
const sourcesOf = (index, name) => neighbours(index, name, "target", "source");
const targetsOf = (index, name) => neighbours(index, name, "source", "target");

const columnLink = ({ index, name, isCertain }) =>
  [link("table", { name: tables[index].name, column: name }, breakable(`${tables[index].name}.${name}`)), !isCertain && soft(" (possibly)")];
const hopText = (hop) => [columnLink(hop), el("div", { class: "soft" }, places(hop.places))];

// Depth first. A column that several ways lead to is followed once.
function trace(index, name) {
  const [lines, seen] = [[], new Set([columnKey(index, name)])];
  const pending = sourcesOf(index, name).map((hop) => [hop, 0]).reverse();
  while (pending.length) {
    const [hop, depth] = pending.pop();
    const behind = sourcesOf(hop.index, hop.name);
    const isNew = !seen.has(columnKey(hop.index, hop.name));
    seen.add(columnKey(hop.index, hop.name));
    const mark = !behind.length ? " (source)" : !isNew && " (see above)";
    lines.push(el("div", { class: "hop", style: `margin-left: ${10 * Math.min(depth, 12)}px` }, "← ", columnLink(hop), mark && soft(mark)));
    if (isNew) pending.push(...behind.map((each) => [each, depth + 1]).reverse());
  }
  return lines;
}

function columnsSection(table, chosen = "") {
  const { index } = table;
  const rows = columnsOf(table);
  const isChosen = ({ name }) => name.toLowerCase() === chosen.toLowerCase();
  function cameFrom({ name }) {
    const hops = sourcesOf(index, name);
    // On paper, every column's trace would fill pages.
    const goesOn = !isWhole && hops.some((hop) => sourcesOf(hop.index, hop.name).length);
    return [few(hops, hopText), goesOn && expander("Trace", () => trace(index, name))];
  }
  const title = (row) => [el("span", { id: isChosen(row) ? "column" : null }, breakable(row.name)), " ", soft(row.name === STAR ? "those not listed" : row.type)];
  return section("Columns", rows, [
    ["Column", title, "name bare"],
    ["Comes from", cameFrom, "half"],
    ["Goes into", ({ name }) => few(targetsOf(index, name), columnLink), "half"],
  ], { step: Math.max(SECTION_ROWS, rows.findIndex(isChosen) + 1) });
}
