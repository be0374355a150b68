// Links to views, tables, rules and lines of source.
function href(view, parameters = {}) {
  return `#${view}?${new URLSearchParams(Object.entries(parameters).filter(([, value]) => value))}`;
}
const link = (view, parameters, ...children) => el("a", { href: href(view, parameters) }, ...children);
const tableLink = ({ name }, text = name) => link("table", { name }, breakable(text));
const ruleLink = (name) =>
  rules.has(name) ? el("a", { href: href("rule", { name }), title: rules.get(name).summary, class: "rule" }, name) : name;
const placeText = ([path, at]) => `${path}:${at}`;

const changedFiles = new Set(data.scope.changed);

// A file that differs from the commit gets no link, since its lines may have moved.
function sourceLink([path, at], ...children) {
  if (!data.scope.form || changedFiles.has(path)) return children;
  const values = { path: (data.scope.prefix + path).toWellFormed().split("/").map(encodeURIComponent).join("/"), line: at, next: at + 1 };
  const address = data.scope.form.replace(/\{(path|line|next)\}/g, (_, name) => values[name]);
  return el("a", { href: address, target: "_blank", rel: "noreferrer" }, children);
}
const place = (at) => el("code", {}, sourceLink(at, breakable(placeText(at))));

// Several places, with each file named once.
const places = (all) => few([...grouped(all, ([path]) => path).values()], ([first, ...others]) =>
  el("div", { class: "place" }, place(first), others.map((at) => el("code", {}, ", ", sourceLink(at, at[1])))), "more files");
