// Stands in for require.js, which BertViz would fetch from a CDN.
const require = { config() {} };
const requirejs = (names, draw) => draw(jQuery, d3);
let page;

// Unpacks weights sent as 16-bit fractions into the nested lists that BertViz takes.
function unpack(data) {
  page = data;
  const { packed, layers, heads, labels, filters, settings } = data;
  const bytes = Uint8Array.from(atob(packed), (letter) => letter.charCodeAt(0));
  const numbers = new DataView(bytes.buffer), size = labels.length;
  const count = (from, to) => Array.from({ length: to - from }, (_, index) => from + index);
  const weight = (layer, head, query, key) =>
    numbers.getUint16(2 * (((layer * heads + head) * size + query) * size + key), true) / 65535;
  const attention = filters.map(([name, queries, keys]) => ({
    name,
    left_text: labels.slice(...queries),
    right_text: labels.slice(...keys),
    attn: count(0, layers).map((layer) => count(0, heads).map((head) =>
      count(...queries).map((query) => count(...keys).map((key) => weight(layer, head, query, key))))),
  }));
  return { attention, ...settings };
}

// BertViz gives a token 110 pixels and writes its axes in English. This mends both, each time that it draws.
function whenDrawn() {
  const mend = () => {
    const drawing = document.querySelector("#vis svg");
    if (!drawing) return;
    const tokens = drawing.querySelectorAll("#left text, #right text");
    for (const axis of tokens.length ? [] : drawing.querySelectorAll(":scope > text")) {
      axis.textContent = page.words[axis.textContent] ?? axis.textContent;
    }
    const boxes = [...tokens].map((token) => token.getBBox());
    if (!boxes.length) return;
    const left = Math.min(0, ...boxes.map((box) => box.x - 2));
    const width = Math.max(335, ...boxes.map((box) => box.x + box.width + 2)) - left;
    drawing.setAttribute("viewBox", `${left} 0 ${width} ${parseFloat(drawing.getAttribute("height"))}`);
    drawing.setAttribute("preserveAspectRatio", "xMinYMin meet");
    drawing.style.maxWidth = `${width}px`;
  };
  if (page.fixed) document.querySelector("#layer").replaceWith(`${page.settings.layer}`);
  new MutationObserver(mend).observe(document.querySelector("#vis"), { childList: true });
  addEventListener("resize", mend);
  mend();
}

// What a saved copy says of itself.
function caption() {
  const isDrawn = (head) => [...head.querySelectorAll("line")].some((line) => +line.getAttribute("stroke-opacity"));
  const heads = [...document.querySelectorAll(".headAttention")].flatMap((head, index) => isDrawn(head) ? [index] : []);
  const layer = document.querySelector("#layer")?.value ?? page.settings.layer;
  const place = heads.length ? `${page.words.layer} ${layer} · ${page.words.head} ${heads.join(", ")}` : "";
  return [place, ...page.caption.split("\n")].filter(Boolean);
}
