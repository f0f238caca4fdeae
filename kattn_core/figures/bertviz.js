// Stands in for require.js, which BertViz would fetch from a CDN.
const require = { config() {} };
const requirejs = (names, draw) => draw(jQuery, d3);
const modelViewWidth = Math.max(310, Math.min(970, (innerWidth || 1000) - 32));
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

function whenDrawn() {
  if (page.fixed) document.querySelector("#layer")?.replaceWith(`${page.settings.layer}`);
  if (page.fixed) reportPicks();
  new MutationObserver(mend).observe(document.querySelector("#vis"), { childList: true });
  addEventListener("resize", mend);
  addEventListener("click", mendDetail);
  mend();
}

// BertViz gives a token 110 pixels, has one width and writes its axes in English. This mends that after each drawing.
function mend() {
  const drawing = document.querySelector("#vis svg");
  if (!drawing) return;
  const tokens = drawing.querySelectorAll("#left text, #right text");
  for (const axis of tokens.length ? [] : drawing.querySelectorAll(":scope > text")) {
    axis.textContent = page.words[axis.textContent] ?? axis.textContent;
  }
  const boxes = [...tokens].map((token) => token.getBBox());
  const left = Math.min(0, ...boxes.map((box) => box.x - 2));
  const right = tokens.length ? Math.max(335, ...boxes.map((box) => box.x + box.width + 2)) : modelViewWidth;
  drawing.setAttribute("viewBox", `${left} 0 ${right - left} ${parseFloat(drawing.getAttribute("height"))}`);
  drawing.setAttribute("preserveAspectRatio", "xMinYMin meet");
  drawing.style.maxWidth = `min(100%, ${right - left}px)`;
}

// The model view's enlarged head has an English heading, and on a narrow screen it would lie off the left edge.
function mendDetail() {
  const frame = document.querySelector("rect.detail"), heading = document.querySelector("text.detail");
  const [, layer, head] = heading?.textContent.match(/^Layer (\d+), Head (\d+)$/) ?? [];
  if (!layer) return;
  heading.textContent = page.words.place.replace("{layer}", layer).replace("{head}", head);
  const shift = Math.max(0, 1 - frame.getAttribute("x"));
  for (const part of document.querySelectorAll(".detail")) part.setAttribute("transform", `translate(${shift})`);
  if (page.fixed) report({ layer: +layer, head: +head });
}

// A square picks its head for the whole page. With Shift, BertViz gets the click, and lays that head over the others.
function reportPicks() {
  addEventListener("click", (event) => {
    const head = [...document.querySelectorAll("#attention + g rect")].indexOf(event.target);
    if (head < 0 || event.shiftKey) return;
    event.stopPropagation();
    if (`${drawnHeads()}` !== `${head}`) event.target.dispatchEvent(new MouseEvent("dblclick"));
    report({ head });
  }, true);
  document.querySelector("#filter")?.addEventListener("change", ({ target }) => report({ between: +target.value }));
}

function report(picked) {
  parent.postMessage({ kattn: picked }, "*");
}

function drawnHeads() {
  const isDrawn = (head) => [...head.querySelectorAll("line")].some((line) => +line.getAttribute("stroke-opacity"));
  return [...document.querySelectorAll(".headAttention")].flatMap((head, index) => isDrawn(head) ? [index] : []);
}

// What a saved copy says of itself.
function caption() {
  const heads = drawnHeads();
  const layer = document.querySelector("#layer")?.value ?? page.settings.layer;
  const place = heads.length ? `${page.words.layer} ${layer} · ${page.words.head} ${heads.join(", ")}` : "";
  return [place, ...page.caption.split("\n")].filter(Boolean);
}
