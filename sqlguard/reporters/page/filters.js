// The controls that narrow a list. Their values live in the address, so that a view can be bookmarked.
const search = (label) => el("input", { type: "search", name: "q", placeholder: label, "aria-label": label });

const menu = (name, label, options) =>
  el("select", { name, "aria-label": label }, options.map(([value, text]) => el("option", { value }, text)));

// A menu that also knows which rows each choice keeps. `always` are offered even if no row has them.
function choice(name, label, rows, valuesOf, always = []) {
  const values = [...new Set([...always, ...[...grouped(rows, valuesOf).keys()].sort()])].filter(Boolean);
  const control = menu(name, label, [["", label], ...values.map((value) => [value, value])]);
  control.keeps = (row) => !control.value || [valuesOf(row)].flat().includes(control.value);
  // A choice's count is of the rows that it would give beside the other menus' choices.
  control.recount = (othersKeep) => {
    const groups = grouped(rows.filter(othersKeep), valuesOf);
    for (const option of [...control.options].slice(1)) option.text = `${option.value} (${number(groups.get(option.value)?.length || 0)})`;
  };
  return control;
}
const folderChoice = (rows) => choice("folder", "Any folder", rows, (row) => foldersOf(pathOf(row)));

function matcher(query) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  return (text) => words.every((word) => text.toLowerCase().includes(word));
}

// A search reads the cells themselves, so that it finds whatever is on the screen.
const rowTexts = new WeakMap();
function searched(rows, columns, query) {
  if (!query.trim()) return rows;
  if (!rowTexts.has(columns)) rowTexts.set(columns, new Map());
  const texts = rowTexts.get(columns);
  const matches = matcher(query);
  return rows.filter((row) => {
    if (!texts.has(row)) texts.set(row, whole(() => line(columns.map(([, cell]) => [cell(row), " "])).textContent));
    return matches(texts.get(row));
  });
}

// `draw` is given the controls' values, and a test of whether the menus keep a row.
function filtered(view, given, controls, draw) {
  const results = el("div", { id: "results" });
  const values = () => ({ ...given, ...Object.fromEntries(controls.map((control) => [control.name, control.value])) });
  const menus = controls.filter((control) => control.keeps);
  const keeps = (aside) => (row) => menus.every((control) => control === aside || control.keeps(row));
  function refresh() {
    for (const control of menus) control.recount(keeps(control));
    // A menu may be too narrow for a path.
    const folder = values().folder && remark("In ", el("code", { id: "folder" }, breakable(values().folder)));
    results.replaceChildren(line(folder, draw(values(), keeps())));
  }
  for (const control of controls) {
    const value = given[control.name] || "";
    // Without an option of its own, a value that no row has would show every row.
    if (control.keeps && ![...control.options].some((option) => option.value === value)) control.append(el("option", { value }));
    control.value = value;
    if (control.selectedIndex < 0) control.selectedIndex = 0;
    control.oninput = () => {
      history.replaceState(history.state, "", href(view, values()));
      refresh();
    };
  }
  refresh();
  return [el("div", { class: "controls" }, controls), results];
}

const counted = (rows, all, noun) =>
  el("p", { class: "soft", role: "status" }, rows.length < all.length && `${number(rows.length)} of `, plural(all.length, noun));

// A whole view: a search and some menus over one list. `above` is given the controls' values.
function searchable(view, given, { all, noun, columns, menus, above = () => null }) {
  return filtered(view, given, [search("Search"), ...menus], (values, keeps) => {
    const rows = searched(all.filter(keeps), columns, values.q);
    return [above(values), counted(rows, all, noun), list(rows, columns)];
  });
}
