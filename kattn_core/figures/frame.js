// Saves the frame's drawing as SVG or PNG, with the browser's own fonts.
function save(format) {
  const drawing = document.querySelector("svg");
  const box = drawing.getBBox();
  const lines = typeof caption === "function" ? caption() : [];
  const left = Math.floor(Math.min(0, box.x - 4)), bottom = Math.ceil(box.y + box.height + 8);
  const width = Math.ceil(Math.max(box.x + box.width + 8 - left, ...lines.map((line) => 7.5 * line.length)));
  const height = bottom + 18 * lines.length;
  const copy = drawing.cloneNode(true);
  lines.forEach((line, index) => {
    const text = copy.appendChild(document.createElementNS(copy.namespaceURI, "text"));
    text.textContent = line;
    for (const pair of [["x", left + 4], ["y", bottom + 12 + 18 * index], ["font-size", 12]]) text.setAttribute(...pair);
  });
  copy.setAttribute("width", width);
  copy.setAttribute("height", height);
  copy.setAttribute("viewBox", `${left} 0 ${width} ${height}`);
  copy.setAttribute("style", `background:#fff;font-family:${getComputedStyle(document.body).fontFamily}`);
  const markup = new XMLSerializer().serializeToString(copy);
  const svg = URL.createObjectURL(new Blob([markup], { type: "image/svg+xml;charset=utf-8" }));
  const download = (href) => Object.assign(document.createElement("a"), { href, download: `kattn.${format}` }).click();
  if (format === "svg") return download(svg);
  const image = new Image();
  image.onload = () => {
    const canvas = Object.assign(document.createElement("canvas"), { width: width * 2, height: height * 2 });
    canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
    canvas.toBlob((png) => download(URL.createObjectURL(png)));
  };
  image.src = svg;
}
