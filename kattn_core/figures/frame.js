// Follows the theme of the page around it, which can change at any time.
function followTheme() {
  const outside = window.frameElement?.closest(".stApp, body");
  if (!outside) return;
  const { color, backgroundColor } = parent.getComputedStyle(outside), root = document.documentElement;
  const isDark = color.match(/\d+/g).slice(0, 3).every((part) => part > 150);
  root.classList.toggle("dark", isDark);
  root.style.setProperty("--paper", isDark ? backgroundColor : "#fff");
}
followTheme();
setInterval(followTheme, 500);

// A drawing that is too wide for a phone opens on its arrows.
function showTheArrows() {
  const boxes = [...document.querySelectorAll(".arc")].map((arc) => arc.getBoundingClientRect());
  if (!boxes.length) return;
  const left = Math.min(...boxes.map((box) => box.left)), right = Math.max(...boxes.map((box) => box.right));
  scrollBy(Math.min(left - 24, (left + right - innerWidth) / 2), 0);
}
for (const event of ["load", "resize"]) addEventListener(event, showTheArrows);

// Saves the frame's drawing as SVG or PNG.
function save(format) {
  const drawing = document.querySelector("svg");
  const box = drawing.getBBox(), font = getComputedStyle(document.body).fontFamily;
  const lines = typeof caption === "function" ? caption() : [];
  const left = Math.floor(Math.min(0, box.x - 4)), bottom = Math.ceil(box.y + box.height + 8);
  const ruler = Object.assign(document.createElement("canvas").getContext("2d"), { font: `12px ${font}` });
  const room = (line) => 1.25 * ruler.measureText(line).width + 8; // another machine's font may be wider
  const width = Math.ceil(Math.max(box.x + box.width + 8 - left, ...lines.map(room)));
  const height = bottom + 18 * lines.length;
  const copy = drawing.cloneNode(true);
  lines.forEach((line, index) => {
    const text = copy.appendChild(document.createElementNS(copy.namespaceURI, "text"));
    text.textContent = line;
    for (const pair of [["x", left + 4], ["y", bottom + 12 + 18 * index], ["font-size", 12]]) text.setAttribute(...pair);
    text.setAttribute("style", "fill:#111;text-anchor:start");
  });
  copy.setAttribute("width", width);
  copy.setAttribute("height", height);
  copy.setAttribute("viewBox", `${left} 0 ${width} ${height}`);
  copy.setAttribute("style", `background:#fff;font-family:${font}`);
  const markup = new XMLSerializer().serializeToString(copy);
  const svg = URL.createObjectURL(new Blob([markup], { type: "image/svg+xml;charset=utf-8" }));
  const download = (href) => Object.assign(document.createElement("a"), { href, download: `kattn.${format}` }).click();
  const saveWithFont = window.frameElement && parent.kattnPage?.saveSvg;
  if (format === "svg") return saveWithFont ? saveWithFont(markup, "kattn.svg") : download(svg);
  const image = new Image();
  image.onload = () => {
    const canvas = Object.assign(document.createElement("canvas"), { width: width * 2, height: height * 2 });
    canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
    canvas.toBlob((png) => download(URL.createObjectURL(png)));
  };
  image.src = svg;
}
