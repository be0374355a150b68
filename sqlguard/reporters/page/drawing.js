// Draws the tables near a table, in layers from left to right.

// Of each layer. More would be a hairball, and the table's page lists them all.
const LAYER_SIZES = [12, 8];
const mean = (numbers) => numbers.reduce((sum, each) => sum + each, 0) / numbers.length;

// Flows are drawn two steps upstream and downstream; joins one step, by the side that each table is on.
// A box counts the edges that lead on from it and are not drawn: `before` it, and `after` it.
function neighbourhood(table, edges, isFlow) {
  const boxes = [{ table, column: 0, row: 0 }];
  const lines = [];
  for (const [direction, near, far, cut] of [[-1, "target", "source", "before"], [1, "source", "target", "after"]]) {
    const leading = grouped(edges.filter((edge) => edge.source !== edge.target), (edge) => edge[near]);
    const edgesFrom = (box) => leading.get(box.table) || [];
    const seen = new Set([table]);
    let layer = [boxes[0]];
    for (const [distance, size] of LAYER_SIZES.slice(0, isFlow ? 2 : 1).entries()) {
      const steps = layer.flatMap((box) => edgesFrom(box).map((edge) => ({ box, edge })));
      const reached = [...grouped(steps.filter(({ edge }) => !seen.has(edge[far])), ({ edge }) => edge[far])].slice(0, size);
      // Each stands level with those that lead to it, as far as it can, so that few lines cross.
      reached.sort((...both) => both.map(([, own]) => mean(own.map(({ box }) => box.row))).reduce((one, other) => one - other));
      boxes[0][cut] ??= edgesFrom(boxes[0]).length;
      layer = reached.map(([other, own], at) => {
        const next = { table: other, column: direction * (distance + 1), row: at - (reached.length - 1) / 2 };
        // Joins do not form chains, so only those of the table in the middle count.
        next[cut] = isFlow ? edgesFrom(next).length : 0;
        seen.add(other);
        for (const { box, edge } of own) {
          box[cut] -= 1;
          lines.push({ edge, [near]: box, [far]: next });
        }
        return next;
      });
      boxes.push(...layer);
    }
  }
  return { boxes, lines };
}

// Breaks after a separator, as near the middle as there is one.
function wrapped(text, most) {
  if (text.length <= most) return [text];
  const breaks = [...text.matchAll(/[_. ](?!_)/g)].map((found) => found.index + 1);
  const at = breaks.sort((one, other) => Math.abs(2 * one - text.length) - Math.abs(2 * other - text.length))[0];
  return (at ? [text.slice(0, at), text.slice(at)] : [text]).map((part) => shortened(part, most));
}

function drawing(table, edges, isFlow) {
  const { boxes, lines } = neighbourhood(table, edges, isFlow);
  if (!lines.length) return null;
  const [LETTER, HEIGHT, ROW, STUB] = [7.3, 34, 42, 44];
  const columns = [...grouped(boxes, (box) => box.column)].sort(([one], [other]) => one - other).map(([, own]) => own);
  const most = columns.length > 3 ? 27 : 40;
  const gap = isFlow ? 64 : 240;
  const margin = (side) => (boxes.some((each) => each[side]) ? STUB : 1);
  const top = Math.min(...boxes.map((box) => box.row));
  let left = margin("before");
  for (const own of columns) {
    for (const box of own) {
      const { name, schema, lastPart } = box.table;
      box.names = name === lastPart || name.length <= most ? wrapped(name, most) : [`${schema}.`, lastPart].map((part) => shortened(part, most));
    }
    const width = Math.max(...own.flatMap((box) => box.names.map((part) => part.length))) * LETTER + 20;
    for (const box of own) Object.assign(box, { left, width, middle: (box.row - top) * ROW + HEIGHT / 2 + 12 });
    left += width + gap;
  }

  function arc({ edge, source, target }) {
    const [x1, y1, x2, y2] = [source.left + source.width, source.middle, target.left, target.middle];
    const isLeft = source !== boxes[0];
    // A join's line runs straight beside the neighbour, where its keys are written.
    const [a, b] = isFlow ? [x1, x2 - 6] : isLeft ? [x2 - 50, x2] : [x1, x1 + 50];
    const d = `M${x1} ${y1}H${a}C${(a + b) / 2} ${y1} ${(a + b) / 2} ${y2} ${b} ${y2}H${x2}`;
    const caption = { class: "caption", x: isLeft ? x1 + 6 : x2 - 6, "text-anchor": isLeft ? "start" : "end" };
    return svg("g", {},
      svg("title", {}, `${edge.labels.join("; ")} (${placeText(edge.places[0])})`),
      svg("path", { d, "marker-end": isFlow ? "url(#arrow)" : null }),
      !isFlow && wrapped(edge.labels[0] || "no keys", 30).reverse().map((part, up) =>
        svg("text", { ...caption, y: (isLeft ? y1 : y2) - 5 - 12 * up }, part)));
  }
  // A chain that goes on past the drawing ends in a dotted stub, with the number of its branches.
  function stub(count, x, y, direction) {
    return count > 0 && svg("g", { class: "stub" },
      svg("path", { d: `M${x} ${y}h${direction * 10}` }),
      svg("text", { x: x + direction * 12, y: y + 4, "text-anchor": direction > 0 ? "start" : "end" }, `+${count}`));
  }
  const box = ({ table: { name }, names, left, width, middle, before, after }, at) => svg("a", { href: href("table", { name }), class: at ? null : "centre" },
    svg("title", {}, name),
    stub(before, left, middle + 10, -1),
    stub(after, left + width, middle + 10, 1),
    svg("rect", { x: left, y: middle - HEIGHT / 2, width, height: HEIGHT, rx: 5 }),
    names.map((part, down) => svg("text", { x: left + 10, y: middle + 11 + 14 * down - 7 * names.length }, part)));
  const arrow = svg("marker", { id: "arrow", viewBox: "0 0 8 8", refX: 8, refY: 4, markerWidth: 7, markerHeight: 7, orient: "auto" },
    svg("path", { d: "M0 0L8 4L0 8z" }));
  const width = left - gap + margin("after");
  const height = Math.max(...boxes.map((each) => each.middle)) + HEIGHT;
  const title = isFlow ? "Data flow" : "Joined tables";
  return el("section", {}, el("h3", {}, title), el("figure", {},
    el("div", { class: "scroll" },
      svg("svg", { width, height, viewBox: `0 0 ${width} ${height}`, style: `min-width: ${0.8 * width}px`, "aria-label": title },
        isFlow && arrow, lines.map(arc), boxes.map(box))),
    boxes.some(({ before, after }) => before || after) &&
      el("figcaption", { class: "soft" }, "A number after + counts the links that are not drawn. That table's page lists them.")));
}
