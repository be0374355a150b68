"use strict";
// Users' text reaches the page only as text nodes and attribute values, never as markup.
const data = JSON.parse(document.getElementById("data").textContent);
const main = document.querySelector("main");
const PAGE_ROWS = 100;
const SECTION_ROWS = 15;
const MATRIX_SCHEMAS = 30;
const FOLDER_DEPTH = 3;
const NO_SCHEMA = "(no schema)";
const NO_FOLDER = "(not defined)";

const edgeOf = ([source, target, count, labels, ways, ...at]) => ({ source, target, count, labels, ways, at });
const folderOf = (path) => `${path.split("/").slice(0, -1).slice(0, FOLDER_DEPTH).join("/") || "."}/`;
const joins = data.joins.map(edgeOf);
const flows = data.flows.map(edgeOf);
const tables = data.tables;
const schemaNames = new Map();
for (const table of tables) {
  const key = table.schema.toLowerCase();
  table.lastPart = table.name.slice(table.schema.length).replace(/^\.+/, "");
  table.folder = table.definition ? folderOf(data.paths[table.definition.at[0]]) : NO_FOLDER;
  if (!schemaNames.has(key)) schemaNames.set(key, table.schema || NO_SCHEMA);
  table.schema = schemaNames.get(key);
  table.joined = 0;
}
for (const edge of joins) for (const end of new Set([edge.source, edge.target])) tables[end].joined += edge.count;

// Building blocks

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) if (value != null) node.setAttribute(name, value);
  for (const child of children.flat(Infinity)) if (child || child === 0) node.append(child);
  return node;
}
const el = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const number = (count) => count.toLocaleString("en");
const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const soft = (...children) => el("span", { class: "soft" }, ...children);
const remark = (...children) => el("p", { class: "soft" }, ...children);
const href = (view, parameters = {}) => `#${view}?${new URLSearchParams(parameters)}`;
const tableHref = (index) => href("table", { name: tables[index].name });
const breakable = (text, after) => text.split(after).map((part) => [part, el("wbr")]);
const tableLink = (index) => el("a", { href: tableHref(index) }, breakable(tables[index].name, /(?<=[._])(?!_)/));
const placeText = ([path, line]) => `${data.paths[path]}:${line}`;
const place = (at) => el("code", {}, breakable(placeText(at), /(?<=\/)/));
const heaviestFirst = (edges) => [...edges].sort((one, other) => other.count - one.count);

function matcher(query) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  return (...texts) => {
    const text = texts.join(" ").toLowerCase();
    return words.every((word) => text.includes(word));
  };
}

// A column is a heading, a function that gives its cell, and a class. Rows are built only when shown.
function list(rows, columns, step = PAGE_ROWS) {
  const body = el("tbody");
  const more = el("button", { type: "button" });
  function extend() {
    const shown = body.children.length;
    for (const row of rows.slice(shown, shown + (shown ? PAGE_ROWS * 5 : step))) {
      body.append(el("tr", {}, columns.map(([, cell, kind]) => el("td", { class: kind }, cell(row)))));
    }
    more.textContent = `Show more (${number(rows.length - body.children.length)} left)`;
    more.hidden = body.children.length === rows.length;
  }
  more.onclick = extend;
  extend();
  const head = el("tr", {}, columns.map(([heading, , kind]) => el("th", { class: kind, scope: "col" }, heading)));
  return [el("div", { class: "scroll" }, el("table", { class: "list" }, el("thead", {}, head), body)), more];
}

const section = (title, rows, columns) =>
  rows.length > 0 && el("section", {}, el("h3", {}, title, " ", soft(number(rows.length))), list(rows, columns, SECTION_ROWS));

const search = (label) => el("input", { type: "search", name: "q", placeholder: label, "aria-label": label });

function choice(name, label, values) {
  const counts = new Map();
  for (const value of values) counts.set(value, (counts.get(value) || 0) + 1);
  const options = [...counts.keys()].sort().map((value) => el("option", { value }, `${value} (${number(counts.get(value))})`));
  return el("select", { name, "aria-label": label }, el("option", { value: "" }, label), options);
}

const menu = (name, label, options) =>
  el("select", { name, "aria-label": label }, Object.entries(options).map(([value, text]) => el("option", { value }, text)));

// The controls' values live in the address, so that a view can be bookmarked and the back button works.
function filtered(view, given, controls, draw) {
  const results = el("div", { id: "results" });
  const values = () => ({ ...given, ...Object.fromEntries(controls.map((control) => [control.name, control.value])) });
  const refresh = () => results.replaceChildren(el("div", {}, draw(values())));
  for (const control of controls) {
    control.value = given[control.name] || "";
    control.oninput = () => {
      history.replaceState(null, "", href(view, values()));
      refresh();
    };
  }
  refresh();
  return [el("div", { class: "controls" }, controls), results];
}

const counted = (rows, all, noun) =>
  el("p", { class: "soft", role: "status" }, rows.length < all.length && `${number(rows.length)} of `, plural(all.length, noun));

// Findings

function findingText(finding) {
  const evidence = finding.related.map(([path, line, message]) => el("div", {}, place([path, line]), " ", message));
  return [
    el("div", {}, finding.message),
    finding.help && el("div", { class: "soft" }, finding.help),
    evidence.length > 0 && el("details", {}, el("summary", {}, "Evidence"), evidence),
  ];
}
const FINDING_COLUMNS = [
  ["Severity", (finding) => el("span", { class: finding.severity }, finding.severity), "short"],
  ["Rule", (finding) => finding.rule, "short"],
  ["Finding", findingText],
  ["Where", (finding) => place(finding.at), "wide"],
];

function findingsView(given) {
  const { findings, counts } = data;
  const hidden = (counts.baselined > 0 || counts.suppressed > 0) &&
    remark(`Not listed: ${number(counts.baselined)} in the baseline and ${number(counts.suppressed)} suppressed.`);
  if (!findings.length) return [el("h2", {}, "No findings"), hidden];
  const controls = [
    search("Search messages and paths"),
    choice("severity", "Any severity", findings.map((finding) => finding.severity)),
    choice("rule", "Any rule", findings.map((finding) => finding.rule)),
  ];
  return filtered("findings", given, controls, ({ q, severity, rule }) => {
    const matches = matcher(q);
    const rows = findings.filter((each) =>
      (!severity || each.severity === severity) && (!rule || each.rule === rule) && matches(each.message, placeText(each.at)));
    return [counted(rows, findings, "finding"), hidden, list(rows, FINDING_COLUMNS)];
  });
}

// Joins between schemas

function labels(edge) {
  const unlisted = edge.ways - edge.labels.length;
  return edge.ways ? [edge.labels.map((label) => el("div", {}, label)), unlisted > 0 && soft(`and ${unlisted} more`)] : soft("no keys");
}
const COUNT = (heading) => [heading, (edge) => number(edge.count), "number"];
const FIRST = ["First at", (edge) => place(edge.at), "wide"];
const JOIN_COLUMNS = [
  ["Table", (edge) => tableLink(edge.source), "name"],
  ["Joined to", (edge) => (edge.source === edge.target ? soft("itself") : tableLink(edge.target)), "name"],
  ["On", labels],
  COUNT("Joins"),
  FIRST,
];
const cellKey = (one, other) => JSON.stringify([one, other].sort());
const isAcross = (one, other) => one !== other && ![one, other].some((name) => name === NO_SCHEMA || name === NO_FOLDER);

function matrix(schemas, cells, given) {
  const most = [...cells.values()].reduce((a, b) => Math.max(a, b), 1);
  function cell(row, column) {
    const count = cells.get(cellKey(row, column));
    if (!count) return el("td");
    const strength = 0.14 + (0.5 * Math.log(count)) / Math.log(most + 1);
    const style = `background: rgb(var(${isAcross(row, column) ? "--across" : "--within"}) / ${strength})`;
    const title = `${row} with ${column}: ${plural(count, "join")}`;
    const current = given.row === row && given.column === column ? "true" : null;
    return el("td", { style, "aria-current": current }, el("a", { href: href("joins", { ...given, row, column }), title }, number(count)));
  }
  const heading = (schema, scope) => el("th", { scope }, el("a", { href: href("tables", { [given.by]: schema }), title: schema }, shortened(schema, 36)));
  return el("div", { class: "scroll" }, el("table", { class: "matrix" },
    el("thead", {}, el("tr", {}, el("th"), schemas.map((schema) => heading(schema, "col")))),
    el("tbody", {}, schemas.map((row) => el("tr", {}, heading(row, "row"), schemas.map((column) => cell(row, column)))))));
}

function joinsView(given) {
  if (!joins.length) return el("h2", {}, "No joins between stored tables");
  // Where schemas are set at run time, as in much of dbt, folders say more.
  const placed = joins.filter((edge) => tables[edge.source].schema !== NO_SCHEMA).length;
  const defined = joins.filter((edge) => tables[edge.source].definition).length;
  const usual = defined > 2 * placed && new Set(tables.map((table) => table.folder)).size > 2 ? "folder" : "schema";
  const controls = [search("Search rows"), menu("by", "Group", { schema: "By schema", folder: "By folder of definition" })];
  return filtered("joins", { by: usual, ...given }, controls, (values) => {
    const by = values.by || usual;
    const schemasOf = (edge) => [tables[edge.source][by], tables[edge.target][by]];
    const matches = matcher(values.q);
    const chosen = joins.filter((edge) => schemasOf(edge).some((schema) => matches(schema)));
    const cells = new Map();
    const totals = new Map();
    for (const edge of chosen) {
      const key = cellKey(...schemasOf(edge));
      cells.set(key, (cells.get(key) || 0) + edge.count);
      for (const schema of new Set(schemasOf(edge))) totals.set(schema, (totals.get(schema) || 0) + edge.count);
    }
    const busiest = [...totals.keys()].sort((one, other) => totals.get(other) - totals.get(one));
    const schemas = busiest.slice(0, MATRIX_SCHEMAS);
    const { row, column } = values;
    const across = chosen.filter((edge) => isAcross(...schemasOf(edge)));
    const [title, pairs] = cells.has(cellKey(row, column))
      ? [`Pairs of tables in ${row} and ${column}`, joins.filter((edge) => cellKey(...schemasOf(edge)) === cellKey(row, column))]
      : across.length ? [`Pairs of tables across ${by}s`, across] : ["Pairs of tables", chosen];
    return [
      remark(`Joins between stored tables, traced through CTEs and temp tables. Orange crosses ${by}s. Choose a cell to list its tables.`),
      busiest.length > schemas.length && remark(`The ${schemas.length} busiest of ${number(busiest.length)} ${by}s. Search to see the others.`),
      chosen.length ? matrix(schemas, cells, values) : el("p", {}, `No ${by} matches.`),
      el("div", { id: "pairs" }, section(title, heaviestFirst(pairs), JOIN_COLUMNS)),
    ];
  });
}

// Tables

const usesOf = (table, role) => table.uses[role] || [];
const columnsOf = (table) => table.definition?.columns || [];
const ORDERS = {
  "": (table) => usesOf(table, "reads").length + usesOf(table, "writes").length,
  writers: (table) => usesOf(table, "writes").length,
  joins: (table) => table.joined,
  name: () => 0,
};

function tablesView(given) {
  const orders = { "": "Most used first", writers: "Most writers first", joins: "Most joined first", name: "By name" };
  const controls = [
    search("Search tables and columns"),
    choice("schema", "Any schema", tables.map((table) => table.schema)),
    choice("folder", "Defined in any folder", tables.map((table) => table.folder)),
    menu("order", "Order", orders),
  ];
  return filtered("tables", given, controls, ({ q, schema, folder, order }) => {
    const matches = matcher(q);
    const inSchema = [...tables.keys()].filter((index) =>
      (!schema || tables[index].schema === schema) && (!folder || tables[index].folder === folder));
    inSchema.sort((one, other) => ORDERS[order](tables[other]) - ORDERS[order](tables[one]));
    const column = (index) => !matches(tables[index].name) && columnsOf(tables[index]).find(([name]) => matches(name))?.[0];
    const rows = [...inSchema.filter((index) => matches(tables[index].name)), ...inSchema.filter(column)];
    return [counted(rows, tables, "table"), list(rows, [
      ["Table", (index) => [tableLink(index), column(index) && soft(` has column ${column(index)}`)]],
      ["Defined as", (index) => tables[index].definition?.kind || soft("unknown"), "short"],
      ["Readers", (index) => number(usesOf(tables[index], "reads").length), "number"],
      ["Writers", (index) => number(usesOf(tables[index], "writes").length), "number"],
      ["Joins", (index) => number(tables[index].joined), "number"],
    ])];
  });
}

function shortened(text, most) {
  const letters = [...text];
  const head = Math.floor(most / 3);
  return letters.length <= most ? text : `${letters.slice(0, head).join("")}…${letters.slice(head + 1 - most).join("")}`;
}

// Breaks after a separator, as near the middle as there is one.
function wrapped(text, most) {
  if (text.length <= most) return [text];
  const breaks = [...text.matchAll(/[_. ](?!_)/g)].map((found) => found.index + 1);
  const at = breaks.sort((one, other) => Math.abs(2 * one - text.length) - Math.abs(2 * other - text.length))[0];
  return (at ? [text.slice(0, at), text.slice(at)] : [text]).map((part) => shortened(part, most));
}

function drawing([boxes, lines, leftOut], edges, isFlow) {
  const [LETTER, HEIGHT, ROW] = [7.3, 34, 42];
  const count = Math.max(...boxes.map(([, column]) => column)) + 1;
  const most = count > 3 ? 30 : 40;
  const names = boxes.map(([index]) => {
    const { name, schema, lastPart } = tables[index];
    return name === lastPart || name.length <= most ? wrapped(name, most) : [`${schema}.`, lastPart].map((part) => shortened(part, most));
  });
  const gap = isFlow ? 56 : 240;
  const widths = Array.from({ length: count }, (_, column) =>
    Math.max(...boxes.map((box, at) => (box[1] === column ? Math.max(...names[at].map((part) => part.length)) * LETTER + 20 : 0))));
  const lefts = widths.map((_, column) => widths.slice(0, column).reduce((sum, width) => sum + width + gap, 1));
  const middle = (box) => boxes[box][2] * ROW + HEIGHT / 2 + 12;

  function line([index, from, to]) {
    const edge = edges[index];
    const [x1, y1, x2, y2] = [lefts[boxes[from][1]] + widths[boxes[from][1]], middle(from), lefts[boxes[to][1]], middle(to)];
    // A join's line runs straight beside the neighbour, where its keys are written.
    const [a, b] = isFlow ? [x1, x2 - 6] : from ? [x2 - 50, x2] : [x1, x1 + 50];
    const d = `M${x1} ${y1}H${a}C${(a + b) / 2} ${y1} ${(a + b) / 2} ${y2} ${b} ${y2}H${x2}`;
    const caption = { class: "caption", x: from ? x1 + 6 : x2 - 6, "text-anchor": from ? "start" : "end" };
    return svg("g", {},
      svg("title", {}, `${edge.labels.join("; ")} (${placeText(edge.at)})`),
      svg("path", { d, "marker-end": isFlow ? "url(#arrow)" : null }),
      !isFlow && wrapped(edge.labels[0] || "no keys", 30).reverse().map((part, up) =>
        svg("text", { ...caption, y: (from ? y1 : y2) - 5 - 12 * up }, part)));
  }
  const box = ([table, column], at) => svg("a", { href: tableHref(table), class: at ? null : "centre" },
    svg("title", {}, tables[table].name),
    svg("rect", { x: lefts[column], y: middle(at) - HEIGHT / 2, width: widths[column], height: HEIGHT, rx: 5 }),
    names[at].map((part, down) => svg("text", { x: lefts[column] + 10, y: middle(at) + 11 + 14 * down - 7 * names[at].length }, part)));
  const arrow = svg("marker", { id: "arrow", viewBox: "0 0 8 8", refX: 8, refY: 4, markerWidth: 7, markerHeight: 7, orient: "auto" },
    svg("path", { d: "M0 0L8 4L0 8z" }));
  const width = lefts.at(-1) + widths.at(-1) + 1;
  const height = Math.max(...boxes.map((_, at) => middle(at))) + HEIGHT;
  const title = isFlow ? "Data flow" : "Joined tables";
  return el("section", {}, el("h3", {}, title), el("figure", {},
    svg("svg", { width, height, viewBox: `0 0 ${width} ${height}`, "aria-label": title }, isFlow && arrow, lines.map(line), boxes.map(box)),
    leftOut > 0 && el("figcaption", { class: "soft" }, `Not drawn, but listed below: ${plural(leftOut, "more neighbour")}.`)));
}

const EVIDENCE = {
  declared: "declared",
  configured: "configured",
  usage: "inferred from usage",
  name: "inferred from names",
};
const keyEnd = (index, columns) => [tableLink(index), ` (${columns.join(", ")})`];
const KEY_COLUMNS = [
  ["Key", (key) => keyEnd(key.child, key.columns)],
  ["References", (key) => keyEnd(key.parent, key.refColumns)],
  ["Evidence", (key) => EVIDENCE[key.evidence], "short"],
  ["Files", (key) => number(key.files), "number"],
  ["Where", (key) => place(key.at), "wide"],
];
const USE_COLUMNS = [
  ["Script", ([path, uses]) => place([path, uses[0][0]])],
  ["Also at lines", ([, uses]) => [...new Set(uses.map(([line]) => line))].slice(1).join(", "), "wide"],
  ["Operation", ([, uses]) => [...new Set(uses.map(([, operation]) => operation))].join(", "), "short"],
];

function namesTable(message, table) {
  const escaped = table.name.replace(/[.*+?^${}()|[\]\\]/g, "\\$&");
  return new RegExp(`(?<![\\w.])${escaped}(?!\\w)`, "i").test(message);
}

function tableView({ name }) {
  const index = tables.findIndex((table) => table.name === name);
  if (index < 0) return [el("h2", {}, "No such table"), el("a", { href: href("tables") }, "See all tables")];
  const table = tables[index];
  const { definition } = table;
  const flowColumns = (end) => [["Table", (edge) => tableLink(edge[end])], ["By", (edge) => edge.labels.join(", ")], COUNT("Writes"), FIRST];
  const columns = columnsOf(table).map(([column, type]) => el("li", {}, column, " ", soft(type)));
  return [
    el("h2", {}, table.name),
    remark(
      definition ? [`A ${definition.kind}, defined at `, place(definition.at), ". "] : "The project has no single definition of it. ",
      `Read by ${plural(usesOf(table, "reads").length, "script")} and written by ${number(usesOf(table, "writes").length)}.`),
    table.flowDrawing && drawing(table.flowDrawing, flows, true),
    table.joinDrawing && drawing(table.joinDrawing, joins, false),
    section("Writers", usesOf(table, "writes"), USE_COLUMNS),
    section("Readers", usesOf(table, "reads"), USE_COLUMNS),
    !definition && section("Definitions", usesOf(table, "defines"), USE_COLUMNS),
    section("Unique keys", definition?.unique || [], [
      ["Columns", ([names]) => names.join(", ")],
      ["Kind", ([, primary]) => (primary ? "primary key" : "unique"), "short"],
      ["Where", ([, , ...at]) => place(at), "wide"],
    ]),
    section("Foreign keys", data.keys.filter((key) => key.child === index || key.parent === index), KEY_COLUMNS),
    section("Joins", heaviestFirst(joins.filter((edge) => edge.source === index || edge.target === index)), JOIN_COLUMNS),
    section("Filled from", heaviestFirst(flows.filter((edge) => edge.target === index)), flowColumns("source")),
    section("Flows into", heaviestFirst(flows.filter((edge) => edge.source === index)), flowColumns("target")),
    section("Findings that name it", data.findings.filter((finding) => namesTable(finding.message, table)), FINDING_COLUMNS),
    columns.length > 0 && el("section", {}, el("h3", {}, "Columns ", soft(number(columns.length))), el("ul", { class: "columns" }, columns)),
  ];
}

// What was not analysed

function gapsView(given) {
  if (!data.gaps.length) return el("h2", {}, "Every statement was analysed");
  return filtered("unanalysed", given, [search("Search paths and reasons")], ({ q }) => {
    const matches = matcher(q);
    const rows = data.gaps.filter((gap) => matches(placeText(gap), gap[3]));
    return [remark("Joins, reads and writes in these parts of files are missing from the rest of the report."), counted(rows, data.gaps, "part"), list(rows, [
      ["Where", place],
      ["Lines", ([, line, endLine]) => number(endLine - line + 1), "number"],
      ["Reason", (gap) => gap[3]],
    ])];
  });
}

// Routing

const VIEWS = new Map([["findings", findingsView], ["joins", joinsView], ["tables", tablesView], ["table", tableView], ["unanalysed", gapsView]]);
const TABS = [
  ["findings", "Findings", data.findings.length],
  ["joins", "Joins", joins.reduce((sum, edge) => sum + edge.count, 0)],
  ["tables", "Tables", tables.length],
  ["unanalysed", "Unanalysed", data.gaps.length],
];

function show() {
  const [asked, query = ""] = location.hash.slice(1).split("?");
  const view = VIEWS.has(asked) ? asked : "findings";
  const given = Object.fromEntries(new URLSearchParams(query));
  document.querySelector("nav").replaceChildren(...TABS.map(([tab, title, count]) =>
    el("a", { href: href(tab), "aria-current": tab.startsWith(view) ? "page" : null }, title, " ", soft(number(count)))));
  main.replaceChildren(el("div", { id: view }, VIEWS.get(view)(given)));
  if (given.row) document.querySelector("#pairs h3")?.scrollIntoView({ block: "center" });
  else window.scrollTo(0, 0);
}

document.title = `${data.title}: sqlguard report`;
document.querySelector("h1").textContent = data.title;
document.querySelector("header p").textContent =
  `${plural(data.counts.files, "file")} and ${plural(data.counts.statements, "statement")}, read by sqlguard ${data.version}`;
window.onhashchange = show;
show();
