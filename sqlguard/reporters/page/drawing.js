// Draws the tables near a table, as drawing.py lays them out.

// Breaks after a separator, as near the middle as there is one.
function wrapped(text, most) {
  if (text.length <= most) return [text];
  const breaks = [...text.matchAll(/[_. ](?!_)/g)].map((found) => found.index + 1);
  const at = breaks.sort((one, other) => Math.abs(2 * one - text.length) - Math.abs(2 * other - text.length))[0];
  return (at ? [text.slice(0, at), text.slice(at)] : [text]).map((part) => shortened(part, most));
}

function drawing([boxes, lines], edges, isFlow) {
  const [LETTER, HEIGHT, ROW, STUB] = [7.3, 34, 42, 44];
  const count = Math.max(...boxes.map(([, column]) => column)) + 1;
  const most = count > 3 ? 27 : 40;
  const names = boxes.map(([index]) => {
    const { name, schema, lastPart } = tables[index];
    return name === lastPart || name.length <= most ? wrapped(name, most) : [`${schema}.`, lastPart].map((part) => shortened(part, most));
  });
  const gap = isFlow ? 64 : 240;
  const widths = Array.from({ length: count }, (_, column) =>
    Math.max(...boxes.map((box, at) => (box[1] === column ? Math.max(...names[at].map((part) => part.length)) * LETTER + 20 : 0))));
  const margin = (side) => (boxes.some((each) => each[side]) ? STUB : 1);
  const lefts = widths.map((_, column) => widths.slice(0, column).reduce((sum, width) => sum + width + gap, margin(3)));
  const middle = (box) => boxes[box][2] * ROW + HEIGHT / 2 + 12;

  function arc([index, from, to]) {
    const edge = edges[index];
    const [x1, y1, x2, y2] = [lefts[boxes[from][1]] + widths[boxes[from][1]], middle(from), lefts[boxes[to][1]], middle(to)];
    // A join's line runs straight beside the neighbour, where its keys are written.
    const [a, b] = isFlow ? [x1, x2 - 6] : from ? [x2 - 50, x2] : [x1, x1 + 50];
    const d = `M${x1} ${y1}H${a}C${(a + b) / 2} ${y1} ${(a + b) / 2} ${y2} ${b} ${y2}H${x2}`;
    const caption = { class: "caption", x: from ? x1 + 6 : x2 - 6, "text-anchor": from ? "start" : "end" };
    return svg("g", {},
      svg("title", {}, `${edge.labels.join("; ")} (${placeText(edge.places[0])})`),
      svg("path", { d, "marker-end": isFlow ? "url(#arrow)" : null }),
      !isFlow && wrapped(edge.labels[0] || "no keys", 30).reverse().map((part, up) =>
        svg("text", { ...caption, y: (from ? y1 : y2) - 5 - 12 * up }, part)));
  }
  // A chain that goes on past the drawing ends in a dotted stub, with the number of its branches.
  function stub(count, x, y, direction) {
    return count > 0 && svg("g", { class: "stub" },
      svg("path", { d: `M${x} ${y}h${direction * 10}` }),
      svg("text", { x: x + direction * 12, y: y + 4, "text-anchor": direction > 0 ? "start" : "end" }, `+${count}`));
  }
  const box = ([table, column, , before, after], at) => svg("a", { href: tableHref(table), class: at ? null : "centre" },
    svg("title", {}, tables[table].name),
    stub(before, lefts[column], middle(at) + 10, -1),
    stub(after, lefts[column] + widths[column], middle(at) + 10, 1),
    svg("rect", { x: lefts[column], y: middle(at) - HEIGHT / 2, width: widths[column], height: HEIGHT, rx: 5 }),
    names[at].map((part, down) => svg("text", { x: lefts[column] + 10, y: middle(at) + 11 + 14 * down - 7 * names[at].length }, part)));
  const arrow = svg("marker", { id: "arrow", viewBox: "0 0 8 8", refX: 8, refY: 4, markerWidth: 7, markerHeight: 7, orient: "auto" },
    svg("path", { d: "M0 0L8 4L0 8z" }));
  const width = lefts.at(-1) + widths.at(-1) + margin(4);
  const height = Math.max(...boxes.map((_, at) => middle(at))) + HEIGHT;
  const title = isFlow ? "Data flow" : "Joined tables";
  return el("section", {}, el("h3", {}, title), el("figure", {},
    el("div", { class: "scroll" },
      svg("svg", { width, height, viewBox: `0 0 ${width} ${height}`, style: `min-width: ${0.8 * width}px`, "aria-label": title },
        isFlow && arrow, lines.map(arc), boxes.map(box))),
    boxes.some(([, , , before, after]) => before || after) &&
      el("figcaption", { class: "soft" }, "A number after + counts the links that are not drawn. That table's page lists them.")));
}
