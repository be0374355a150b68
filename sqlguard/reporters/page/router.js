// Shows the view that the address names. Back, Forward and Reload find a view just as it was left.
const VIEWS = new Map(Object.entries({
  overview: overviewView, findings: findingsView, rule: ruleView, joins: joinsView,
  tables: tablesView, table: tableView, exceptions: exceptionsView, unanalysed: gapsView,
}));
const TAB_OF = { rule: "findings", table: "tables" };
const PAPER = matchMedia("print");
const VISITS_KEPT = 50;
const main = document.querySelector("main");
const tabs = new Map([
  ["overview", "Overview"], ["findings", "Findings", findings], ["joins", "Joins", joins], ["tables", "Tables", tables],
  ["exceptions", "Exceptions", exceptions], ["unanalysed", "Unanalysed", gaps],
].map(([view, title, rows]) => [view, link(view, {}, title, rows && [" ", soft(number(rows.length))])]));

function addressed() {
  const [asked, query = ""] = location.hash.slice(1).split("?");
  return [VIEWS.has(asked) ? asked : "overview", Object.fromEntries(new URLSearchParams(query))];
}

const rendered = ([view, given]) => el("div", { "data-view": view }, VIEWS.get(view)(given));

// By the number that each entry of the browser's history is given.
const visits = new Map();
let visit = null;
let isBeingPrinted = false;

// A reload keeps the tab's session storage, and nothing of the page. A browser may forbid it.
function stored(action) {
  try {
    return action(sessionStorage);
  } catch {
    return null;
  }
}

function leave() {
  const scrolled = [...visit.node.querySelectorAll(".scroll")].map((each) => [each, each.scrollLeft]);
  Object.assign(visit, { scrolled, focused: document.activeElement });
  memory.top = scrollY;
  stored((storage) => storage.setItem(visit.id, JSON.stringify(memory)));
}

function comeBack() {
  memory = visit.memory;
  main.replaceChildren(visit.node);
  for (const [each, left] of visit.scrolled) each.scrollLeft = left;
  visit.focused.focus({ preventScroll: true });
  scrollTo(0, memory.top);
}

function arrive(isFirst) {
  const id = history.state ?? Math.random();
  history.replaceState(id, "");
  memory = JSON.parse(stored((storage) => storage.getItem(id))) ?? { open: [], rows: {} };
  visits.set(id, (visit = { id, memory, node: rendered(addressed()) }));
  if (visits.size > VISITS_KEPT) visits.delete(visits.keys().next().value);
  main.replaceChildren(visit.node);
  const chosen = main.querySelector("#chosen h2, #column");
  // A tab keeps the focus. Any other link has gone with its view.
  if (!isFirst && !document.activeElement.closest("nav")) (chosen || main).focus({ preventScroll: true });
  scrollTo(0, memory.top ?? 0);
  if (memory.top === undefined) chosen?.scrollIntoView({ block: "center" });
  for (const centre of main.querySelectorAll(".centre")) {
    const [box, frame] = [centre, centre.closest(".scroll")].map((each) => each.getBoundingClientRect());
    centre.closest(".scroll").scrollLeft = box.left - frame.left - (frame.width - box.width) / 2;
  }
}

function show() {
  const [view] = addressed();
  const isFirst = !visit;
  if (visit) leave();
  for (const [name, tab] of tabs) tab.ariaCurrent = name === (TAB_OF[view] || view) ? "page" : null;
  visit = visits.get(history.state);
  if (visit) comeBack();
  else arrive(isFirst);
  fitMedium();
}

// Paper has no buttons, so it gets a copy of the view with every row.
function fitMedium() {
  // Chromium goes back to the screen's style while it counts pages, so the style alone does not tell.
  const isPrinting = isBeingPrinted || PAPER.matches;
  if (isPrinting === !visit.node.isConnected) return;
  if (!isPrinting) return comeBack();
  leave();
  main.replaceChildren(whole(() => rendered(addressed())));
}

document.title = `${data.title}: sqlguard report`;
document.querySelector("h1").textContent = data.title;
document.querySelector("header p").textContent =
  `${plural(data.counts.files, "file")} and ${plural(data.counts.statements, "statement")}, read by sqlguard ${data.version} on ${data.scope.day}`;
document.querySelector("nav").append(...tabs.values());
history.scrollRestoration = "manual";
window.onhashchange = show;
window.onpagehide = leave;
window.onbeforeprint = window.onafterprint = (event) => {
  isBeingPrinted = event.type === "beforeprint";
  fitMedium();
};
PAPER.onchange = fitMedium;
show();
