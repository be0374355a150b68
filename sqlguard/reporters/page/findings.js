// What `check` reports.
const severityText = (severity, text = severity) => el("span", { class: severity }, text);
const ofSeverity = (some, severity) => some.filter((finding) => finding.severity === severity);

function bySeverity(some) {
  const counts = SEVERITIES.map((severity) => [severity, ofSeverity(some, severity).length]);
  return joined(counts.map(([severity, count]) => count > 0 && severityText(severity, plural(count, severity))));
}

const findingText = ({ pieces, doubts, help, related }) => [
  line(pieces.map((piece) => (Array.isArray(piece) ? tableLink(piece[1], piece[0]) : piece))),
  doubts.map((doubt) => el("div", { class: "soft" }, "In doubt: ", withCode(doubt))),
  help && el("div", { class: "soft" }, withCode(help)),
  related.length > 0 && expander("Evidence", () => related.map(([path, at, text]) => line(text, " at ", place([path, at])))),
];

const FINDING_COLUMNS = [
  ["Rule", (finding) => [line(ruleLink(finding.rule)), " ", line(severityText(finding.severity), " ", soft(`(${finding.kind})`))], "short bare"],
  ["Finding", findingText, "bare"],
  ["Where", (finding) => place(finding.at), "wide bare"],
];

function hiddenFindings() {
  const { baselined, suppressed } = data.counts;
  const parts = [baselined > 0 && `${number(baselined)} in the baseline`, suppressed > 0 && `${number(suppressed)} suppressed by comments`];
  return parts.some(Boolean) && remark("Not listed: ", joined(parts, " and "), ". See the ", link("exceptions", {}, "exceptions"), ".");
}

function findingsView(given) {
  return searchable("findings", given, {
    all: findings,
    noun: "finding",
    columns: FINDING_COLUMNS,
    menus: [
      choice("kind", "Faults and policy", findings, (finding) => finding.kind, ["fault", "policy"]),
      choice("severity", "Any severity", findings, (finding) => finding.severity, SEVERITIES),
      choice("rule", "Any rule", findings, (finding) => finding.rule, rules.keys()),
      folderChoice(findings),
    ],
    above: ({ rule }) => [
      rules.has(rule) && el("p", {}, ruleLink(rule), ": ", rules.get(rule).summary, " ", RULE_STATES[rules.get(rule).state]),
      hiddenFindings(),
    ],
  });
}
