// What `exceptions` lists: all that the config, ignore comments and the baseline excuse.
const EXCEPTION_COLUMNS = [
  ["Rule", (row) => [line(row.rule ? ruleLink(row.rule) : row.kind !== "comment" && "all rules"), " ", line(soft(row.kind))], "short bare"],
  ["Covers", (row) => [breakable(row.subject), row.count > 1 && soft(` (${plural(row.count, "finding")})`)]],
  ["Reason", (row) => row.reason || soft("none given")],
  ["Expires", (row) => (row.status === "active" ? row.expires || "never" : [row.expires, " ", severityText("warning", row.status)]), "short"],
  ["Where", (row) => place(row.at), "name bare"],
];

function exceptionsView(given) {
  const all = exceptions;
  if (!all.length) return [el("h2", {}, "No exceptions"), remark("No setting, ignore comment or baseline entry excuses anything.")];
  const menus = [
    choice("kind", "Any kind", all, (row) => row.kind),
    choice("rule", "Any rule", all, (row) => row.rule),
    choice("status", "Any status", all, (row) => row.status),
  ];
  return searchable("exceptions", given, { all, noun: "exception", columns: EXCEPTION_COLUMNS, menus });
}
