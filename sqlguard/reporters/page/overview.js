// The first view: where to start, what is worst, how much is known, and what the report covers.
const WORST = 6;
const ofKind = (some, kind) => some.filter((finding) => finding.kind === kind);
const card = (id, title, ...children) => el("section", { class: "card", id }, el("h2", {}, title), children);

function start() {
  if (!findings.length) return el("p", { class: "start" }, `No findings in ${plural(data.counts.files, "file")}.`);
  const own = findingsByRule.get(data.start);
  const { severity } = own[0];
  const count = ofSeverity(own, severity).length;
  const worst = link("findings", { rule: data.start, severity }, `the ${count > 1 ? plural(count, severity) : severity} of ${data.start}`);
  return el("p", { class: "start" }, bySeverity(findings), ". Start with ", worst, ".");
}

function kindCard(kind, title) {
  const own = ofKind(findings, kind);
  const broken = data.rules.filter((rule) => rule.kind === kind && findingsByRule.has(rule.name));
  return card(kind, [title, " ", link("findings", { kind }, number(own.length))], remark(KINDS[kind]), list(broken, [
    ["Rule", (rule) => [ruleLink(rule.name), line(soft(rule.summary))], "bare"],
    ["Findings", (rule) => link("findings", { rule: rule.name }, bySeverity(findingsByRule.get(rule.name))), "tally bare"],
  ]), broken.slice(0, 1).filter((rule) => rule.folds.length > 1).map(largestFolds));
}

const largestFolds = ({ name, folds }) => [
  el("h3", {}, `The largest groups of ${name}`),
  list(folds.slice(0, WORST), foldColumns(folds)),
  folds.length > WORST && remark(`And ${number(folds.length - WORST)} more: see `, link("rule", { name }, "the rule"), "."),
];

// Errors outweigh warnings, and any fault outweighs policy. A note is no more than a hint.
function worstFirst(groups) {
  const weights = (some) => [...SEVERITIES.slice(0, 2).map((severity) => ofSeverity(ofKind(some, "fault"), severity).length), some.length];
  const weighed = groups.map(([key, some]) => ({ key, some, weights: weights(some) }));
  return weighed.sort((one, other) => other.weights.map((weight, at) => weight - one.weights[at]).find(Boolean) || 0);
}

function worstCard(id, noun, groups, show, all) {
  const rows = worstFirst(groups);
  const counts = [
    ["Faults", (row) => bySeverity(ofKind(row.some, "fault")), "tally"],
    ["Policy", (row) => number(ofKind(row.some, "policy").length), "number"],
  ];
  return rows.length > 0 && card(id, `Worst ${noun}s`,
    list(rows.slice(0, WORST), [[noun[0].toUpperCase() + noun.slice(1), (row) => show(row.key), "bare"], ...counts]),
    rows.length > WORST && remark(`And ${number(rows.length - WORST)} more with findings: see `, all, "."));
}

// A folder that holds much of the project says little, so its subfolders stand in its place.
function telling() {
  const sizes = grouped(data.paths, foldersOf);
  const isSmall = (folder) => 3 * (sizes.get(folder)?.length || 0) <= data.counts.files;
  const chosen = new Set(findings.map((finding) => foldersOf(pathOf(finding)).find(isSmall) || folderOf(pathOf(finding))));
  return [...grouped(findings, (finding) => foldersOf(pathOf(finding)))].filter(([folder]) => chosen.has(folder));
}

const facts = (rows) => el("dl", {}, rows.filter(Boolean).map(([term, ...text]) => [el("dt", {}, term), el("dd", {}, text)]));
const share = (part, all) => el("meter", { value: part, max: all || 1, "aria-hidden": "true" });

function knownCard() {
  const { files, statements } = data.counts;
  const spoilt = new Set(unreadParts.map(pathOf)).size;
  const known = grouped(tables, knowledgeOf);
  const tablesWith = (state, text) => known.has(state) && link("tables", { known: state }, `${number(known.get(state).length)} with ${text}`);
  const traced = joins.filter((join) => join.ties.length).length;
  const stated = keys.filter((key) => ["declared", "configured"].includes(key.evidence)).length;
  return card("known", "Read and known", facts([
    ["Read", share(files - spoilt, files + unreadFiles.length), `${plural(statements, "statement")} in ${plural(files, "file")}. `,
      spoilt > 0 && [link("unanalysed", {}, `${plural(unreadParts.length, "part")} of ${plural(spoilt, "file")}`), " could not be read."],
      !gaps.length && "All of it was analysed."],
    unreadFiles.length > 0 && ["Not read", `There seems to be SQL in ${plural(unreadFiles.length, "file")} of a kind that is not read:`,
      few(unreadFiles, (file) => el("code", {}, breakable(pathOf(file))))],
    tables.length > 0 && ["Tables", share(known.get("all columns known")?.length || 0, tables.length),
      joined([tablesWith("all columns known", "all columns known"), tablesWith("some columns unknown", "some unknown"), tablesWith("no definition", "no definition")]),
      ". ", soft("A column can be proven missing only where all are known.")],
    joins.length > 0 && ["Joins", share(traced, joins.length), `${number(traced)} of ${number(joins.length)} traced to stored tables; `,
      link("joins", { across: "across schemas" }, `${number(joins.filter((join) => join.is_across).length)} across schemas`), "."],
    ["Foreign keys", `${number(stated)} declared or configured, and ${number(keys.length - stated)} inferred.`],
  ]));
}

function baselineText({ baseline, hidesBaselined }, { baselined, stale }) {
  if (!baseline && !baselined) return "None.";
  const effect = hidesBaselined ? `hides ${plural(baselined, "finding")}` : "was not applied";
  return [el("code", {}, baseline), ` ${effect}`, stale > 0 && `, and has ${plural(stale, "stale entry", "stale entries")}`, "."];
}

function scopeCard() {
  const { scope, counts } = data;
  const code = (texts) => joined(texts.map((text) => el("code", {}, text)));
  const inState = (state) => data.rules.filter((rule) => rule.state === state).map((rule) => ruleLink(rule.name));
  const clean = data.rules.filter((rule) => rule.state === "ran" && !findingsByRule.has(rule.name)).map((rule) => line(ruleLink(rule.name)));
  return card("scope", "Scope", facts([
    ["Commit", scope.commit ? [code([scope.commit.slice(0, 12)]), [...data.paths, ...scope.configs].some((path) => changedFiles.has(path)) && ", with changes that are not committed"] : "None."],
    ["Files", scope.paths.length ? ["Only ", code(scope.paths)] : scope.excluded.length ? "The project" : "The whole project",
      scope.isTracked && ", as far as git tracks it", scope.excluded.length > 0 && [", except ", code(scope.excluded)], "."],
    ["Config", scope.configs.length ? code(scope.configs) : "None, so the defaults hold."],
    ["Rules run", `${number(inState("ran").length)} of ${number(rules.size)}.`, clean.length > 0 && expander(`${number(clean.length)} found nothing`, () => clean)],
    inState("skipped").length > 0 && ["Skipped", joined(inState("skipped"))],
    inState("unset").length > 0 && ["Not set up", joined(inState("unset"))],
    ["Baseline", baselineText(scope, counts)],
    ["Exceptions", exceptions.length ? link("exceptions", {}, plural(exceptions.length, "exception")) : "None",
      counts.suppressed > 0 && `; comments suppress ${plural(counts.suppressed, "finding")}`, "."],
    data.notices.length > 0 && ["Notices", few(data.notices, (text) => text)],
  ]));
}

function overviewView() {
  const folders = worstCard("worst-folders", "folder", telling(), (folder) => link("findings", { folder }, breakable(folder)), link("findings", {}, "the findings, by folder"));
  const named = worstCard("worst-tables", "table", [...findingsByTable].filter(([table]) => !table.isPlaceholder), (table) => tableLink(table), link("tables", { order: "findings" }, "the tables"));
  return [start(), el("div", { class: "cards" }, kindCard("fault", "Faults"), kindCard("policy", "Policy"), folders, named, knownCard(), scopeCard())];
}
