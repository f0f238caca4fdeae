// Stands in for require.js, which BertViz would fetch from a CDN.
const require = { config() {} };
const requirejs = (names, draw) => draw(jQuery, d3);

// Unpacks weights sent as 16-bit fractions into the nested lists that BertViz takes.
function unpack({ packed, layers, heads, labels, filters, settings }) {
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
