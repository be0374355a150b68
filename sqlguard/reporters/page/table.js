// One table's page.
const EVIDENCE = { declared: "declared", configured: "configured", usage: "inferred from usage", name: "inferred from names" };
const keyEnd = (table, columns) => [tableLink(table), ` (${columns.join(", ")})`];
const KEY_COLUMNS = [
  ["Key", (key) => keyEnd(key.child, key.columns)],
  ["References", (key) => keyEnd(key.parent, key.ref_columns)],
  ["Evidence", (key) => EVIDENCE[key.evidence], "short"],
  ["Files", (key) => number(key.files), "number"],
  ["Where", (key) => place(key.at), "wide bare"],
];
const UNIQUE_COLUMNS = [
  ["Columns", ([names]) => names.join(", ")],
  ["Kind", ([, isPrimary]) => (isPrimary ? "primary key" : "unique"), "short"],
  ["Where", ([, , ...at]) => place(at), "wide bare"],
];
const distinct = (rows, valueOf) => [...new Set(rows.map(valueOf))].filter(Boolean);
function operationText(own) {
  const through = distinct(own, (use) => use.via && tableNamed(use.via));
  return [distinct(own, (use) => use.operation).join(", "), through.length > 0 && soft(" through ", joined(through.map((table) => tableLink(table))))];
}
const USE_COLUMNS = [
  ["Script", (own) => places(distinct(own, (use) => use.line).sort((one, other) => one - other).map((at) => [pathOf(own[0]), at])), "bare"],
  ["Operation", operationText, "wide"],
];

function flowSection(title, some, end) {
  return section(title, some, [
    ["Table", (flow) => tableLink(flow[end]), "bare"],
    ["By", (flow) => flow.labels.join(", "), "name"],
    ["Where", (flow) => places(flow.places), "wide bare"],
  ]);
}

const standingText = ({ SOURCE, AUTHORITY, CLOSED, OPENED_BY }) => el("p", { class: "soft", id: "standing" },
  `Source: ${SOURCE}, ${AUTHORITY ? "with" : "without"} authority. `,
  CLOSED ? "It is closed: a column that it lacks is an error." : ["It is open: ", withCode(OPENED_BY), "."]);

function introduction(table) {
  const { definition } = table;
  const namesakes = tables.filter((other) => other !== table && other.lastPart.toLowerCase() === table.lastPart.toLowerCase());
  return [
    el("h2", {}, breakable(table.name)),
    el("p", {},
      definition ? [`A ${definition.kind}, defined at `, place(definition.at), ". "] : table.isPlaceholder ? "A placeholder stands in its name. " : "The project has no single definition of it. ",
      `Read by ${plural(usesOf(table, "reads").length, "script")} and written by ${number(usesOf(table, "writes").length)}.`),
    definition && standingText(definition),
    namesakes.length > 0 && el("div", { class: "soft" },
      expander(`${plural(namesakes.length, "other table")} of this name`, () => namesakes.map((other) => line(tableLink(other))))),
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
  const { definition } = table;
  const defines = usesOf(table, "defines");
  const own = keys.filter((key) => key.child === table || key.parent === table);
  const strength = (key) => Object.keys(EVIDENCE).indexOf(key.evidence);
  const sections = [
    drawing(table, flows, true),
    section("Findings", findingsOf(table), FINDING_COLUMNS),
    section("Writers", usesOf(table, "writes"), USE_COLUMNS),
    section("Readers", usesOf(table, "reads"), USE_COLUMNS),
    (!definition || defines.length > 1) && section("Definitions", defines, USE_COLUMNS),
    columnsSection(table, column),
    section("Unique keys", (definition?.unique || []).toSorted((one, other) => other[1] - one[1]), UNIQUE_COLUMNS),
    section("Foreign keys", own.sort((one, other) => strength(one) - strength(other)), KEY_COLUMNS),
    drawing(table, pairs, false),
    section("Pairs of tables", pairsAmong(joinsOf(table), (tie) => tie.source === table || tie.target === table), PAIR_COLUMNS),
    section("Joins", joinsOf(table), JOIN_COLUMNS),
    flowSection("Filled from", flows.filter((flow) => flow.target === table), "source"),
    flowSection("Flows into", flows.filter((flow) => flow.source === table), "target"),
  ].filter(Boolean);
  return [introduction(table), contents(sections), sections];
}
