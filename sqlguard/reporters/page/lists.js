// Lists that show their first rows, and the rest on request. On paper and to a search they are whole.
const PAGE_ROWS = 100;
const SECTION_ROWS = 15;
const FEW = 3;
let isWhole = false;

function whole(build) {
  const before = isWhole;
  isWhole = true;
  const built = build();
  isWhole = before;
  return built;
}

// A column is a heading, a function that gives its cell, and a class.
function list(rows, columns, step = PAGE_ROWS) {
  if (!rows.length) return null;
  const body = el("tbody");
  const more = el("button", { type: "button" });
  function extend() {
    const shown = body.children.length;
    for (const row of rows.slice(shown, isWhole ? Infinity : shown + (shown ? PAGE_ROWS * 5 : step))) {
      body.append(el("tr", {}, columns.map(([heading, cell, kind]) => el("td", { class: kind, "data-label": heading }, cell(row)))));
    }
    more.textContent = `Show more (${number(rows.length - body.children.length)} left)`;
    more.hidden = body.children.length === rows.length;
    return body.children[shown];
  }
  // The button may vanish, and the focus would go with it.
  more.onclick = () => Object.assign(extend(), { tabIndex: -1 }).focus({ preventScroll: true });
  extend();
  const head = el("tr", {}, columns.map(([heading, , kind]) => el("th", { class: kind, scope: "col" }, heading)));
  return [el("table", { class: "list" }, el("thead", {}, head), body), more];
}

const section = (title, rows, columns, { intro, step = SECTION_ROWS } = {}) => rows.length > 0 &&
  el("section", {}, el("h3", {}, title, " ", soft(number(rows.length))), intro, list(rows, columns, step));

// What it holds is built when it is first opened.
function expander(summary, build) {
  const node = el("details", { open: isWhole ? "" : null }, el("summary", {}, summary));
  if (isWhole) return filled(node, {}, [build()]);
  node.addEventListener("toggle", () => filled(node, {}, [build()]), { once: true });
  return node;
}

function few(items, show, more = "more") {
  const lines = (some) => some.map((item) => line(show(item)));
  if (isWhole || items.length <= FEW + 1) return lines(items);
  return [lines(items.slice(0, FEW)), expander(`and ${number(items.length - FEW)} ${more}`, () => lines(items.slice(FEW)))];
}
