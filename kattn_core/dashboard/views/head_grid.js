// A grid of switches. It keeps its own state, so no click is lost while the server is still answering an earlier one.
export default function ({ data, parentElement, setStateValue }) {
  const grid = parentElement.querySelector(".heads");
  if (!grid.clicked || grid.clicked <= data.answered) grid.off = new Set(data.off);
  const paint = (button) => button.setAttribute("aria-pressed", grid.off.has(button.dataset.head));
  const shape = `${data.layers} ${data.heads} ${data.label}`;
  if (grid.shape !== shape) {
    grid.shape = shape;
    grid.style.gridTemplateColumns = `auto repeat(${data.heads}, 1fr)`;
    const add = (kind, text) => grid.appendChild(Object.assign(document.createElement(kind), { textContent: text }));
    grid.replaceChildren();
    for (let head = -1; head < data.heads; head++) add("span", head < 0 ? "" : head);
    for (let layer = 0; layer < data.layers; layer++) {
      add("span", layer);
      for (let head = 0; head < data.heads; head++) {
        const button = add("button", "");
        button.dataset.head = `${layer}.${head}`;
        button.tabIndex = layer || head ? -1 : 0;
        button.title = button.ariaLabel = data.label.replace("{layer}", layer).replace("{head}", head);
      }
    }
  }
  // The whole grid is one stop for Tab, and the arrow keys move within it.
  grid.onkeydown = (event) => {
    const step = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] }[event.key];
    if (!step) return;
    event.preventDefault();
    const place = event.target.dataset.head.split(".").map((number, axis) => Number(number) + step[axis]);
    const next = grid.querySelector(`[data-head="${place.join(".")}"]`);
    if (!next) return;
    for (const button of grid.querySelectorAll("button")) button.tabIndex = button === next ? 0 : -1;
    next.focus();
  };
  grid.onclick = ({ target }) => {
    const head = target.dataset.head;
    if (!head) return;
    if (!grid.off.delete(head)) grid.off.add(head);
    paint(target);
    grid.clicked = Math.max(Date.now(), (grid.clicked ?? 0) + 1);
    setStateValue("state", { off: [...grid.off], clicked: grid.clicked });
  };
  grid.querySelectorAll("button").forEach(paint);
}
