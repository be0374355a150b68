// How many joins link each two schemas, or each two folders of definitions.
const MATRIX_GROUPS = 30;

const groupsOf = (tie, by) => [tie.source[by], tie.target[by]];
const cellOf = (tie, by) => pairKey(...groupsOf(tie, by));

// Schemas are apart only where `check` can show that they are.
function crosses(tie, by) {
  const [one, other] = groupsOf(tie, by);
  return by === "schema" ? tie.isAcross : one !== other && ![one, other].includes(NO_FOLDER);
}

function matrix(some, given) {
  const { by } = given;
  const cells = grouped(some, (join) => join.ties.map((tie) => cellOf(tie, by)));
  const crossing = new Set(some.flatMap((join) => join.ties.filter((tie) => crosses(tie, by)).map((tie) => cellOf(tie, by))));
  const busiest = largestFirst(grouped(some, (join) => join.ties.flatMap((tie) => groupsOf(tie, by)))).map(([name]) => name);
  const names = busiest.slice(0, MATRIX_GROUPS);
  const most = largestFirst(cells)[0]?.[1].length;

  function cell(row, column) {
    const count = cells.get(pairKey(row, column))?.length;
    if (!count) return el("td");
    const strength = 0.14 + (0.5 * Math.log(count)) / Math.log(most + 1);
    const style = `background: rgb(var(${crossing.has(pairKey(row, column)) ? "--across" : "--within"}) / ${strength})`;
    const title = `${row} with ${column}: ${plural(count, "join")}`;
    const current = given.row === row && given.column === column ? "true" : null;
    return el("td", { style, "aria-current": current }, el("a", { href: href("joins", { ...given, row, column }), title }, number(count)));
  }
  const heading = (name, scope) => el("th", { scope }, el("a", { href: href("tables", { [by]: name }), title: name }, breakable(shortened(name, 36))));
  return names.length > 0 && [
    remark(`Each cell counts the joins whose keys come from stored tables in those ${by}s, through any CTEs and temp tables. Orange crosses ${by}s.`),
    busiest.length > names.length && remark(`The ${names.length} busiest of ${number(busiest.length)} ${by}s. Search to see the others.`),
    el("div", { class: "scroll" }, el("table", { class: "matrix" },
      el("thead", {}, el("tr", {}, el("th"), names.map((name) => heading(name, "col")))),
      el("tbody", {}, names.map((row) => el("tr", {}, heading(row, "row"), names.map((column) => cell(row, column))))))),
  ];
}
