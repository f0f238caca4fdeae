// A reply in which any stretch can be selected. The server is told its words, and which occurrence of them it is.
export default function ({ data, parentElement, setTriggerValue }) {
  const box = parentElement.querySelector(".kattn-reply");
  const mark = Object.assign(document.createElement("mark"), { textContent: data.asked });
  box.replaceChildren(data.before, mark, data.after);
  const tell = () => {
    const selection = document.getSelection();
    if (selection.isCollapsed || !box.contains(selection.anchorNode)) return;
    const chosen = selection.getRangeAt(0);
    const head = new Range();
    head.selectNodeContents(box);
    head.setEnd(chosen.startContainer, chosen.startOffset);
    const reply = box.textContent;
    const selected = reply.substr(head.toString().length, chosen.toString().length);
    const about = selected.trim();
    if (!about) return;
    const start = head.toString().length + selected.indexOf(about);
    let occurrence = 0;
    for (let at = 0; at <= start; at++) occurrence += reply.startsWith(about, at);
    selection.removeAllRanges();
    setTriggerValue("selected", { about, occurrence });
  };
  document.addEventListener("pointerup", tell);
  return () => document.removeEventListener("pointerup", tell);
}
