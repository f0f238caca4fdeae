// The editor keeps its own state, and sends each action until the server has answered it, so none is lost or waited for.
// Until then an action is in the browser's storage too, where it outlasts a reload. It holds none of the text.
// Offsets are code points, as everywhere in kattn. Users' text only ever goes into `textContent`.

const TYPE_NAME = /^[\p{L}\p{N}][\p{L}\p{N}_.-]{0,39}$/u;
const MOST_IN_A_LINK = 1500;
const DOUBLE_CLICK_MS = 500;
const RESEND_MS = 1000;
const same = (a, b) => a.start === b.start && a.end === b.end && a.type === b.type;
const overlap = (a, b) => a.start < b.end && b.start < a.end;
const bare = ({ start, end, type }) => ({ start, end, type });
const isConnected = () => document.querySelector("[data-test-connection-state=CONNECTED]");
const isIdle = () => document.querySelector("[data-test-script-state=notRunning]");

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

// What a reader takes for one letter, so that no edge falls inside an emoji or a decomposed syllable.
function lettersOf(text) {
  let start = 0;
  return [...new Intl.Segmenter().segment(text)].map(({ segment }) => ({
    text: segment,
    start,
    end: (start += [...segment].length),
    blank: /^[\s\p{Cf}\p{Cc}]+$/u.test(segment),
    inWord: /^[\p{L}\p{N}]/u.test(segment),
  }));
}

class Editor {
  constructor(root, keptAs) {
    this.keptAs = keptAs;
    this.pending = this.kept();
    this.root = root;
    this.box = element("input", { onkeydown: (event) => this.typed(event), oninput: () => this.complain("") });
    this.box.setAttribute("list", "types");
    this.fault = element("span", { className: "fault", role: "alert" });
    this.text = element("div", { className: "text", lang: "ko" });
    this.text.onpointerdown = (event) => this.drag(event);
    const row = (name) => element("div", { className: `row ${name}` });
    [this.about, this.actions, this.help] = ["quiet", "actions", "help quiet"].map(row);
    this.status = element("span", { className: "status" });
    this.disputes = element("div");
    this.offers = element("div");
    this.chips = element("span", { style: "display: contents" });
    this.known = element("datalist", { id: "types" });
    this.types = element("div", { className: "row" }, this.chips, this.box, this.known, this.fault);
    // The buttons come first, so that they stay under the mouse whatever the sentence's length.
    root.replaceChildren(this.actions, this.types, this.text, this.offers, this.disputes, this.about, this.help);
  }

  // Talking to the server

  // The review's other tabs keep theirs in the same list.
  kept() {
    return JSON.parse(localStorage.getItem(this.keptAs) ?? "[]");
  }

  keep(actions) {
    if (actions.length) localStorage.setItem(this.keptAs, JSON.stringify(actions));
    else localStorage.removeItem(this.keptAs);
  }

  receive(data, setState) {
    const unanswered = (action) => !data.answered.includes(action.id);
    this.setState = setState;
    this.pending = this.pending.filter(unanswered);
    this.keep(this.kept().filter(unanswered));
    // What an earlier page left unanswered may be about these very sentences.
    this.data ??= { ...data, sentences: [], offers: [] };
    if (!this.pending.length) {
      const before = this.sentence?.text;
      this.data = structuredClone(data);
      if (this.sentence?.text !== before) this.begin();
    }
    if (!this.isDragging) this.draw();
  }

  act(kind, more = {}) {
    const id = crypto.getRandomValues(new Uint32Array(2)).join("-");
    const action = { id, kind, sentence: this.sentence?.digest, spans: this.sentence?.spans.map(bare), ...more };
    this.pending.push(action);
    this.data.canUndo = true;
    this.data.offers = [];
    this.send();
    this.keep([...this.kept(), action]);
  }

  // With the time, since Streamlit passes on only a state that has changed.
  send() {
    this.setState("unanswered", { actions: [...this.pending], time: Date.now() });
  }

  // What was sent while the server was away never arrived. A run that is under way must not be cut short.
  resend() {
    if (!this.pending.length) return;
    if (isConnected() && isIdle()) this.send();
    this.drawStatus();
  }

  get sentence() {
    return this.data?.sentences[0];
  }

  // Only the server knows where an undo or a rule leads.
  get isWaiting() {
    return !this.sentence || this.pending.some((action) => ["undo", "rule"].includes(action.kind));
  }

  get name() {
    return this.sentence?.spans.find((span) => span.start === this.chosen.start && span.end === this.chosen.end);
  }

  // Decisions

  begin() {
    this.letters = lettersOf(this.sentence?.text ?? "");
    const stops = this.sentence ? this.stops() : [];
    this.chosen = stops.find((stop) => stop.end > this.sentence.focus) ?? stops[0] ?? { start: 0, end: 0 };
    if (document.activeElement?.tagName !== "INPUT") this.root.focus({ preventScroll: true });
  }

  leave(kind) {
    this.act(kind);
    this.data.sentences.shift();
    if (kind === "done") [this.data.done, this.data.left] = [this.data.done + 1, this.data.left - 1];
    this.begin();
  }

  // `added` replace `removed` and whatever they overlap.
  edit(removed, added, more) {
    const kept = this.sentence.spans.filter((span) => ![...removed, ...added].some((other) => overlap(span, other)));
    this.sentence.spans = [...kept, ...added.map(bare)].sort((a, b) => a.start - b.start);
    this.chosen = added[0] ?? this.chosen;
    this.act("open", more);
  }

  mark(type, more) {
    this.lastType = type;
    if (this.chosen.start < this.chosen.end) this.edit([], [{ ...this.chosen, type }], more);
  }

  remove() {
    if (this.name) this.edit([this.name], []);
  }

  undo() {
    if (this.data.canUndo) this.act("undo");
  }

  // The server offers rules for the last correction, and any further action withdraws them.
  acceptOffer(place) {
    const offer = this.data.offers[place];
    if (offer) this.act("rule", { offer: offer.number });
  }

  // In a new tab, so that the review stays in place. A type that the model lacks gives way to what it found there.
  why() {
    const type = this.data.types[this.name?.type]?.asked;
    const asked = type ? { ...this.name, type } : this.sentence.predicted.find((name) => overlap(name, this.chosen));
    const { start, end } = asked ?? this.chosen;
    const letters = [...this.sentence.text];
    const from = Math.max(0, Math.min(start - MOST_IN_A_LINK / 2, letters.length - MOST_IN_A_LINK));
    const text = letters.slice(from, Math.max(from + MOST_IN_A_LINK, end)).join("");
    const span = asked && { span: `${start - from}-${end - from}-${asked.type}` };
    window.open(`why?${new URLSearchParams({ ...this.data.why, text, ...span })}`, "_blank", "noopener");
  }

  // The model's readings that still stand against the labels as they are now.
  openDisputes() {
    const { spans, disputes, ruled } = this.sentence;
    const stands = (label) => spans.some((span) => same(span, label));
    const isFree = (name) => ![...spans, ...ruled].some((span) => overlap(span, name));
    return disputes.filter(({ labelled, predicted }) =>
      labelled.length ? labelled.every(stands) : predicted.every(isFree),
    );
  }

  take(dispute) {
    if (dispute) this.edit(dispute.labelled, dispute.predicted);
  }

  typed(event) {
    if (event.key === "Escape") this.root.focus();
    if (event.key !== "Enter" || event.isComposing || this.isWaiting) return;
    const given = this.box.value.normalize().trim().replace(/\s+/g, "_");
    const known = Object.keys(this.data.types).find((type) => type.toLowerCase() === given.toLowerCase());
    if (!known && !TYPE_NAME.test(given)) return this.complain(this.data.words.badType);
    const type = known ?? given;
    const more = this.data.keyed.includes(type) ? {} : { newType: type };
    if (more.newType) this.data.keyed.push(type);
    this.lastType = type;
    // A selection that the reviewer didn't make is only where the model was least sure.
    this.hasChosen === this.sentence.text ? this.mark(type, more) : this.act("open", more);
    this.box.value = "";
    this.root.focus({ preventScroll: true });
    this.draw();
  }

  complain(words) {
    this.fault.textContent = words;
  }

  // Selecting

  select(stretch) {
    this.chosen = stretch;
    this.hasChosen = this.sentence.text;
  }

  // The names, and the words and signs between them.
  stops() {
    const plain = [];
    for (const letter of this.letters) {
      if (letter.blank || this.sentence.spans.some((span) => overlap(span, letter))) continue;
      const last = plain.at(-1);
      if (last?.end === letter.start && last.inWord && letter.inWord) last.end = letter.end;
      else plain.push({ ...letter });
    }
    return [...plain, ...this.sentence.spans].sort((a, b) => a.start - b.start).map(bare);
  }

  step(direction) {
    const stops = this.stops();
    const next = stops.find((stop) => stop.start >= this.chosen.end);
    const previous = stops.findLast((stop) => stop.start < this.chosen.start);
    this.select((direction > 0 ? next : previous) ?? this.chosen);
  }

  // By one visible letter, and never into another name.
  moveEdge(edge, direction) {
    const name = this.name;
    const places = this.letters.filter((letter) => !letter.blank).map((letter) => letter[edge]);
    const now = this.chosen[edge];
    const place = direction > 0 ? places.find((each) => each > now) : places.findLast((each) => each < now);
    const moved = { ...this.chosen, [edge]: place ?? now };
    const collides = this.sentence.spans.some((span) => span !== name && overlap(span, moved));
    if (place === undefined || moved.start >= moved.end || collides) return;
    if (name) this.edit([name], [{ ...moved, type: name.type }]);
    this.select(moved);
  }

  letterAt({ clientX, clientY }) {
    const target = this.root.getRootNode().elementFromPoint(clientX, clientY);
    return target?.letter ?? target?.closest("mark")?.lastChild?.letter;
  }

  // A drag marks a name at once, with the type of the one that it corrects, or else the last one used.
  markStretch(from, to) {
    const letters = this.letters.filter((letter) => !letter.blank && letter.start >= from && letter.end <= to);
    if (!letters.length) return;
    this.select({ start: letters[0].start, end: letters.at(-1).end });
    const type = this.sentence.spans.find((span) => overlap(span, this.chosen))?.type ?? this.lastType;
    if (type && !this.name) this.edit([], [{ ...this.chosen, type }]);
  }

  drag(down) {
    const first = this.letterAt(down);
    if (!first || this.isWaiting || down.button) return;
    let last = first;
    const ends = () => [Math.min(first.start, last.start), Math.max(first.end, last.end)];
    this.isDragging = true;
    this.text.setPointerCapture(down.pointerId);
    this.text.onpointermove = (move) => {
      last = this.letterAt(move) ?? last;
      const [start, end] = ends();
      for (const each of this.text.querySelectorAll(".letter")) {
        each.classList.toggle("dragged", overlap(each.letter, { start, end }));
      }
    };
    this.text.onpointerup = this.text.onpointercancel = (up) => {
      this.text.onpointermove = this.text.onpointerup = this.text.onpointercancel = null;
      this.isDragging = false;
      const isClick = last === first && Math.abs(up.clientX - down.clientX) < 6;
      if (isClick) this.click(first, up.timeStamp);
      else if (up.type === "pointerup") this.markStretch(...ends());
      this.draw();
    };
  }

  // The browser reports no double click, since the first click redraws the letters.
  click(letter, time) {
    const isDouble = this.lastClick?.letter === letter && time - this.lastClick.time < DOUBLE_CLICK_MS;
    this.lastClick = { letter, time };
    this.select(this.stops().find((stop) => overlap(stop, letter)) ?? this.chosen);
    if (isDouble) this.markStretch(this.chosen.start, this.chosen.end);
  }

  // By the key's place, so that they work while the keyboard is typing Korean.
  pressed(event) {
    const target = event.composedPath()[0];
    const isElsewhere = target !== this.root && target.closest?.("input, textarea, button, a, summary, [role]");
    const isUndo = event.code === "KeyZ" && !event.shiftKey;
    if (isElsewhere || event.altKey || ((event.ctrlKey || event.metaKey) && !isUndo)) return;
    const sideways = (direction) => () => (event.shiftKey ? this.moveEdge("end", direction) : this.step(direction));
    const type = this.data.keyed[event.code.match(/^(?:Digit|Numpad)([1-9])$/)?.[1] - 1];
    const moves = {
      ArrowLeft: sideways(-1),
      ArrowRight: sideways(1),
      BracketLeft: () => this.moveEdge("start", -1),
      BracketRight: () => this.moveEdge("start", 1),
    };
    const decisions = {
      Enter: () => this.leave("done"),
      NumpadEnter: () => this.leave("done"),
      Backspace: () => this.remove(),
      Delete: () => this.remove(),
      KeyA: () => this.acceptOffer(0),
      KeyS: () => this.acceptOffer(1),
      KeyL: () => this.leave("later"),
      KeyM: () => this.take(this.openDisputes()[0]),
      KeyN: () => this.box.focus(),
      KeyW: () => this.why(),
      KeyZ: () => this.undo(),
    };
    const action = type ? () => this.mark(type) : (moves[event.code] ?? decisions[event.code]);
    if (!action) return;
    event.preventDefault();
    // A key that is held down must not accept sentences unseen.
    if ((this.isWaiting && !isUndo) || (event.repeat && !moves[event.code])) return;
    action();
    this.draw();
  }

  // Drawing

  button(key, label, action, more = {}) {
    // The second click of a double click would fall on a sentence, or a dispute, that nobody has seen.
    const onclick = (event) => {
      if (event.detail < 2 || more.repeats) action();
      this.root.focus({ preventScroll: true });
      this.draw();
    };
    const hint = key && element("kbd", { textContent: key, ariaHidden: "true" });
    return element("button", { onclick, disabled: this.isWaiting, ...more }, hint, label);
  }

  colour(type) {
    return this.data.types[type]?.colour ?? "#888888";
  }

  drawText() {
    const { spans, predicted, ruled } = this.sentence;
    const { words } = this.data;
    const byRule = [...ruled, ...predicted.filter((name) => name.given_by === "rule")];
    const groups = [...spans, ...(this.name ? [] : [this.chosen])];
    const parts = [];
    for (const letter of this.letters) {
      const shown = element("span", { className: "letter", textContent: letter.text, letter });
      const group = groups.find((each) => overlap(each, letter));
      if (!group) parts.push(shown);
      else if (parts.at(-1)?.group === group) parts.at(-1).append(shown);
      else parts.push(element(spans.includes(group) ? "mark" : "span", { className: "plain", group }, shown));
    }
    for (const part of parts.filter((each) => each.group)) {
      if (part.tagName === "MARK") {
        const colour = this.colour(part.group.type);
        const confidence = predicted.find((name) => same(name, part.group))?.confidence;
        const doubt = confidence < 0.9 ? ` ${Math.round(100 * confidence)}%` : "";
        part.className = "";
        part.style.cssText = `background: ${colour}33; border-color: ${colour}`;
        part.dataset.type = part.group.type + (byRule.some((name) => same(name, part.group)) ? ` ${words.rule}` : doubt);
      }
      part.classList.toggle("selected", part.group === (this.name ?? this.chosen));
    }
    this.text.replaceChildren(...parts);
    const selected = this.text.querySelector(".selected");
    if (selected && this.text.scrollHeight > this.text.clientHeight + 20) selected.scrollIntoView({ block: "nearest" });
  }

  drawOffer(offer, place) {
    const example = ({ before, words, after, now }) =>
      element("li", { lang: "ko" }, before, element("b", { textContent: words }), after, element("i", {}, now));
    const accept = this.button("AS"[place], offer.label, () => this.acceptOffer(place));
    const line = element("div", { className: "row" }, accept, element("span", {}, offer.said));
    const examples = element("ul", { className: "quiet" }, ...offer.examples.map(example));
    return element("div", { className: "offer" }, line, examples);
  }

  drawStatus() {
    const { words, done, left, canUndo } = this.data;
    const progress = words.progress.replace("{done}", done.toLocaleString()).replace("{left}", left.toLocaleString());
    const unsaved = isConnected() ? words.saving : words.offline;
    const saving = this.pending.length ? unsaved : canUndo && words.saved;
    this.status.textContent = [progress, saving].filter(Boolean).join(" · ");
  }

  draw() {
    const { words, keyed, types, canUndo } = this.data;
    const sentence = this.sentence;
    const span = (...children) => element("span", {}, ...children);
    const key = (name) => element("kbd", { textContent: name });
    this.drawStatus();
    this.about.textContent = sentence ? `${sentence.about} ${words.outline}` : "";
    if (sentence) this.drawText();
    else this.text.textContent = this.pending.length ? "…" : words.finished;

    const disputes = (sentence ? this.openDisputes() : []).map((dispute, place) => {
      const take = this.button(place ? "" : "M", words.take, () => this.take(dispute));
      return element("div", { className: "row" }, span(dispute.said), take);
    });
    this.disputes.replaceChildren(...disputes);
    this.offers.replaceChildren(...this.data.offers.map((offer, place) => this.drawOffer(offer, place)));

    const chips = keyed.map((type, place) => {
      const look = { style: `background: ${this.colour(type)}33`, ariaPressed: String(this.name?.type === type) };
      return this.button(place < 9 && String(place + 1), types[type]?.label ?? type, () => this.mark(type), look);
    });
    this.chips.replaceChildren(...chips);
    this.known.replaceChildren(...Object.keys(types).slice(keyed.length).map((value) => element("option", { value })));
    this.box.placeholder = this.box.ariaLabel = words.newType;

    this.actions.replaceChildren(
      this.button("Enter", words.accept, () => this.leave("done"), { className: "primary" }),
      this.button("Del", words.remove, () => this.remove(), this.name ? {} : { disabled: true }),
      this.button("W", words.why, () => this.why()),
      this.button("L", words.later, () => this.leave("later")),
      this.button("Z", words.undo, () => this.undo(), { disabled: !canUndo, repeats: true }),
      this.status,
    );
    this.help.replaceChildren(
      span(words.mouse),
      span(key("← →"), words.next),
      span(key("Shift ← →"), words.end),
      span(key("[ ]"), words.start),
      span(key("N"), words.nameType),
    );
  }
}

export default function ({ data, parentElement, setStateValue }) {
  const root = parentElement.querySelector(".review");
  if (!root.editor) {
    root.editor = new Editor(root, data.keptAs);
    const listener = (event) => (root.isConnected ? root.editor.pressed(event) : stop());
    const timer = setInterval(() => (root.isConnected ? root.editor.resend() : stop()), RESEND_MS);
    const stop = () => {
      document.removeEventListener("keydown", listener);
      clearInterval(timer);
    };
    document.addEventListener("keydown", listener);
  }
  root.editor.receive(data, setStateValue);
}
