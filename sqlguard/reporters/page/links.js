// Links to views, tables, rules and lines of source.
function href(view, parameters = {}) {
  return `#${view}?${new URLSearchParams(Object.entries(parameters).filter(([, value]) => value))}`;
}
const link = (view, parameters, ...children) => el("a", { href: href(view, parameters) }, ...children);
const tableHref = (index) => href("table", { name: tables[index].name });
const tableLink = (index, text = tables[index].name) => el("a", { href: tableHref(index) }, breakable(text));
const ruleLink = (name) =>
  rules.has(name) ? el("a", { href: href("rule", { name }), title: rules.get(name).summary, class: "rule" }, name) : name;
const placeText = ([path, at]) => `${data.paths[path]}:${at}`;

function sourceLink([path, at], ...children) {
  const inRepository = data.source?.paths[path];
  if (!inRepository) return children;
  const values = { path: inRepository.toWellFormed().split("/").map(encodeURIComponent).join("/"), line: at, next: at + 1 };
  const address = data.source.form.replace(/\{(path|line|next)\}/g, (_, name) => values[name]);
  return el("a", { href: address, target: "_blank", rel: "noreferrer" }, children);
}
const place = (at) => el("code", {}, sourceLink(at, breakable(placeText(at))));

// Several places, with each file named once.
const places = (all) => few([...grouped(all, ([path]) => path).values()], ([first, ...others]) =>
  el("div", { class: "place" }, place(first), others.map((at) => el("code", {}, ", ", sourceLink(at, at[1])))), "more files");
