// Stands in for require.js, which BertViz would fetch from a CDN.
const require = { config() {} };
const requirejs = (names, draw) => draw(jQuery, d3);
const modelViewWidth = Math.max(310, Math.min(970, (innerWidth || 1000) - 32));
let page, fillIn;

// Unpacks weights sent as 16-bit fractions into the nested lists that BertViz takes.
function unpack(data) {
  page = data;
  const { packed, layers, heads, labels, filters, settings } = data;
  const bytes = Uint8Array.from(atob(packed), (letter) => letter.charCodeAt(0));
  const numbers = new DataView(bytes.buffer), size = labels.length;
  const count = (from, to) => Array.from({ length: to - from }, (_, index) => from + index);
  const weight = (layer, head, query, key) => {
    const value = numbers.getUint16(2 * (((layer * heads + head) * size + query) * size + key), true) / 65535;
    return value < 1 / 255 ? 0 : value; // too faint for a screen; frame.css spares the browser its line
  };
  const grid = (layer, head, [, queries, keys]) =>
    count(...queries).map((query) => count(...keys).map((key) => weight(layer, head, query, key)));
  // BertViz draws every head's lines, even those that it hides, so a page's hidden heads start with no weights.
  const isHidden = (head) => page.fixed && settings.heads && !settings.heads.includes(head);
  const attention = filters.map((filter) => ({
    name: filter[0],
    left_text: labels.slice(...filter[1]),
    right_text: labels.slice(...filter[2]),
    attn: count(0, layers).map((layer) => count(0, heads).map((head) => isHidden(head) ? [[]] : grid(layer, head, filter))),
  }));
  const layerBox = document.querySelector("#layer");
  fillIn = (wanted = count(0, heads)) => {
    const empty = wanted.filter((head) => !attention[0].attn[0][head][0].length);
    for (const head of empty) filters.forEach((filter, index) => { attention[index].attn[0][head] = grid(0, head, filter); });
    if (empty.length) layerBox.dispatchEvent(new Event("change")); // BertViz then draws again
  };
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
    fillIn([head]);
    report({ head });
  }, true);
  for (const kind of ["click", "dblclick"]) { // these come only once BertViz has shown more heads
    addEventListener(kind, ({ target }) => target.matches("#attention + g rect") && fillIn());
  }
  document.querySelector("#filter")?.addEventListener("change", ({ target }) => report({ between: +target.value }));
}

function report(picked) {
  parent.postMessage({ kattn: picked }, "*");
}

function drawnHeads() {
  const isDrawn = (head) => [...head.querySelectorAll("line")].some((line) => +line.getAttribute("stroke-opacity"));
  return [...document.querySelectorAll(".headAttention")].flatMap((head, index) => isDrawn(head) ? [index] : []);
}
