// A rule's page: its findings in brief, and its manual.
const KINDS = { fault: "A fault is a mistake in any project.", policy: "A policy is working SQL that a team chooses to forbid." };
const RULE_STATES = { ran: "", skipped: "It was not run.", unset: "It finds nothing until the config says what it guards." };

const foldColumns = (folds) => [
  folds.some(([, topic]) => topic) && ["About", ([, topic]) => breakable(topic)],
  ["The config line that approves them", ([, , approval]) => el("code", {}, approval), "bare"],
  ["Findings", ([count]) => number(count), "number"],
].filter(Boolean);

function ruleView({ name }) {
  const rule = rules.get(name);
  if (!rule) return el("h2", {}, "No such rule");
  const own = findingsByRule.get(name) || [];
  const manual = el("div", { class: "manual" });
  // The only markup in the data. It is made from Markdown with all HTML escaped.
  manual.innerHTML = rule.manual;
  return [
    el("h2", {}, name),
    el("p", {}, own.length ? [link("findings", { rule: name }, plural(own.length, "finding")), ": ", bySeverity(own), "."] : RULE_STATES[rule.state] || "No findings.", " ", soft(KINDS[rule.kind])),
    manual,
    section("Groups of findings", rule.folds, foldColumns(rule.folds), { intro: remark("Each line is for ", el("code", {}, `[rules.${name}]`), ".") }),
  ];
}
