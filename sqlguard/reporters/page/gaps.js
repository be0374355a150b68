// The SQL that could not be read.
const GAP_COLUMNS = [
  ["Where", (gap) => place(gap.at), "bare"],
  ["Lines", (gap) => (unreadFiles.includes(gap) ? "all" : number(gap.end_line - gap.line + 1)), "number"],
  ["Reason", (gap) => gap.reason, "bare"],
];

function gapsView(given) {
  if (!gaps.length) return el("h2", {}, "Every statement was analysed");
  return searchable("unanalysed", given, {
    all: gaps,
    noun: "part",
    columns: GAP_COLUMNS,
    menus: [choice("reason", "Any reason", gaps, (gap) => gap.reason), folderChoice(gaps)],
    above: () => remark("No rule has checked these files and parts of files, and their joins, reads and writes are missing from the report."),
  });
}
