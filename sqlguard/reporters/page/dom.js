// Elements and small pieces of text. Users' text reaches the page only as text nodes and attribute values.
function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) if (value != null) node.setAttribute(name, value);
  for (const child of children.flat(Infinity)) if (child || child === 0) node.append(child);
  return node;
}
const el = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const number = new Intl.NumberFormat("en").format;
const plural = (count, noun, nouns = `${noun}s`) => `${number(count)} ${count === 1 ? noun : nouns}`;
const soft = (...children) => el("span", { class: "soft" }, ...children);
const remark = (...children) => el("p", { class: "soft" }, ...children);
const line = (...children) => el("div", {}, ...children);
const joined = (parts, separator = ", ") => parts.filter(Boolean).map((part, at) => [at > 0 && separator, part]);
const breakable = (text) => (text.length < 20 ? text : text.split(/(?<=[._/])(?!_|\w+:\d+$)/).map((part, at) => [at > 0 && el("wbr"), part]));

function shortened(text, most) {
  const letters = [...text];
  const head = Math.floor(most / 3);
  return letters.length <= most ? text : `${letters.slice(0, head).join("")}…${letters.slice(head + 1 - most).join("")}`;
}

// Advice marks config keys and commands as Markdown does.
const withCode = (text) => text.split(/`([^`]+)`/).map((part, at) => (at % 2 ? el("code", {}, part) : part));
