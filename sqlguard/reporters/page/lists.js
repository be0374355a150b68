// Lists that show their first rows, and the rest on request. On paper and to a search they are whole.
const PAGE_ROWS = 100;
const SECTION_ROWS = 15;
const FEW = 3;
let isWhole = false;
// What the reader has done to the view that is shown: the expanders that are open, and how many rows each list shows.
let memory = { open: [], rows: {} };

function whole(build) {
  const before = isWhole;
  isWhole = true;
  const built = build();
  isWhole = before;
  return built;
}

// A column is a heading, a function that gives its cell, and a class.
function list(rows, columns, step = PAGE_ROWS, key = "") {
  if (!rows.length) return null;
  const body = el("tbody");
  const more = el("button", { type: "button" });
  function extend() {
    const shown = body.children.length;
    for (const row of rows.slice(shown, isWhole ? Infinity : shown ? shown + PAGE_ROWS * 5 : Math.max(step, memory.rows[key] || 0))) {
      body.append(el("tr", {}, columns.map(([heading, cell, kind]) => el("td", { class: kind, "data-label": heading }, cell(row)))));
    }
    more.textContent = `Show more (${number(rows.length - body.children.length)} left)`;
    more.hidden = body.children.length === rows.length;
    return body.children[shown];
  }
  // The button may vanish, and the focus would go with it.
  more.onclick = () => {
    Object.assign(extend(), { tabIndex: -1 }).focus({ preventScroll: true });
    memory.rows[key] = body.children.length;
  };
  extend();
  const head = el("tr", {}, columns.map(([heading, , kind]) => el("th", { class: kind, scope: "col" }, heading)));
  return [el("table", { class: "list" }, el("thead", {}, head), body), more];
}

const section = (title, rows, columns, { intro, step = SECTION_ROWS } = {}) => rows.length > 0 &&
  el("section", {}, el("h3", {}, title, " ", soft(number(rows.length))), intro, list(rows, columns, step, title));

// What it holds is built when it is first opened. `key` tells it from the others of its view.
function expander(summary, build, key = summary) {
  const isOpen = isWhole || memory.open.includes(key);
  const node = el("details", { open: isOpen ? "" : null }, el("summary", {}, summary), isOpen && build());
  const own = memory;
  node.ontoggle = isWhole ? null : () => {
    if (node.childNodes.length === 1) filled(node, {}, [build()]);
    own.open = [...own.open.filter((each) => each !== key), ...(node.open ? [key] : [])];
  };
  return node;
}

function few(items, show, more = "more") {
  const lines = (some) => some.map((item) => line(show(item)));
  if (isWhole || items.length <= FEW + 1) return lines(items);
  const [first, summary] = [lines(items.slice(0, FEW)), `and ${number(items.length - FEW)} ${more}`];
  return [first, expander(summary, () => lines(items.slice(FEW)), [...first.map((each) => each.textContent), summary].join())];
}
