// One table's page.
const EVIDENCE = { declared: "declared", configured: "configured", usage: "inferred from usage", name: "inferred from names" };
const keyEnd = (index, columns) => [tableLink(index), ` (${columns.join(", ")})`];
const KEY_COLUMNS = [
  ["Key", (key) => keyEnd(key.child, key.columns)],
  ["References", (key) => keyEnd(key.parent, key.refColumns)],
  ["Evidence", (key) => EVIDENCE[key.evidence], "short"],
  ["Files", (key) => number(key.files), "number"],
  ["Where", (key) => place(key.at), "wide bare"],
];
const UNIQUE_COLUMNS = [
  ["Columns", ([names]) => names.join(", ")],
  ["Kind", ([, isPrimary]) => (isPrimary ? "primary key" : "unique"), "short"],
  ["Where", ([, , ...at]) => place(at), "wide bare"],
];
const USE_COLUMNS = [
  ["Script", ([path, lines]) => places(lines.map((at) => [path, at])), "bare"],
  ["Operation", ([, , operations, via]) => [operations.join(", "), via.length > 0 && soft(" through ", joined(via.map((index) => tableLink(index))))], "wide"],
];

function flowSection(title, some, end) {
  return section(title, some.sort((one, other) => other.places.length - one.places.length), [
    ["Table", (flow) => tableLink(flow[end]), "bare"],
    ["By", (flow) => flow.labels.join(", "), "name"],
    ["Where", (flow) => places(flow.places), "wide bare"],
  ]);
}

function introduction(table) {
  const { definition } = table;
  const namesakes = tables.filter((other) => other !== table && other.lastPart.toLowerCase() === table.lastPart.toLowerCase());
  return [
    el("h2", {}, breakable(table.name)),
    el("p", {},
      definition ? [`A ${definition.kind}, defined at `, place(definition.at), ". "] : "The project has no single definition of it. ",
      `Read by ${plural(usesOf(table, "reads").length, "script")} and written by ${number(usesOf(table, "writes").length)}.`),
    namesakes.length > 0 && el("div", { class: "soft" },
      expander(`${plural(namesakes.length, "other table")} of this name`, () => namesakes.map((other) => line(tableLink(other.index))))),
  ];
}

// A table's page is long, so it starts with a way to each of its sections.
function contents(sections) {
  const buttons = sections.map((each) => {
    const heading = Object.assign(each.querySelector("h3"), { tabIndex: -1 });
    const button = el("button", { type: "button" }, heading.textContent);
    button.onclick = () => {
      heading.scrollIntoView();
      heading.focus();
    };
    return button;
  });
  return el("div", { class: "contents" }, buttons);
}

function tableView({ name, column }) {
  const table = tablesByName.get(name);
  if (!table) return [el("h2", {}, "No such table"), link("tables", {}, "See all tables")];
  const { definition, index } = table;
  const defines = usesOf(table, "defines");
  const sections = [
    table.flowDrawing && drawing(table.flowDrawing, flows, true),
    section("Findings", findingsOf(table), FINDING_COLUMNS),
    section("Writers", usesOf(table, "writes"), USE_COLUMNS),
    section("Readers", usesOf(table, "reads"), USE_COLUMNS),
    (!definition || defines.length > 1) && section("Definitions", defines, USE_COLUMNS),
    columnsSection(table, column),
    section("Unique keys", definition?.unique || [], UNIQUE_COLUMNS),
    section("Foreign keys", data.keys.filter((key) => key.child === index || key.parent === index), KEY_COLUMNS),
    table.joinDrawing && drawing(table.joinDrawing, pairs, false),
    section("Pairs of tables", pairsAmong(joinsOf(table), (tie) => tie.source === index || tie.target === index), PAIR_COLUMNS),
    section("Joins", joinsOf(table), JOIN_COLUMNS),
    flowSection("Filled from", flows.filter((flow) => flow.target === index), "source"),
    flowSection("Flows into", flows.filter((flow) => flow.source === index), "target"),
  ].filter(Boolean);
  return [introduction(table), contents(sections), sections];
}
