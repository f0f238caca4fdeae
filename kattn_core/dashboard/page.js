// Sets a page up. It runs again whenever its settings change, and `page` holds the latest.
function kattnSetUp(settings) {
  const isNew = !window.kattnPage, hasChosen = !isNew && window.kattnPage.choices !== settings.choices;
  const page = Object.assign((window.kattnPage ??= {}), settings);
  document.documentElement.lang = page.language;
  const closePopover = () => document.querySelector("[data-testid=stPopoverButton][aria-expanded=true]")?.click();
  if (hasChosen) closePopover();
  const starts = [scrolling, watchingTheLogin, oneStepBack, uncoveringErrors, translating, readyingCharts];
  if (isNew) for (const start of starts) start();
  page.translate();

  function scrolling() {
    window.kattnScroll = (place, when) => {
      if (page.scrolled === when) return;
      page.scrolled = when;
      // Once more after what follows has been drawn, as the page may have been too short to scroll that far.
      for (const delay of [0, 700]) setTimeout(() => document.getElementById(`kattn-${place}`)?.scrollIntoView(), delay);
    };
  }

  // The first chart waits over a second for Plotly's script, so that is loaded while the page waits for the server.
  function readyingCharts() {
    const timer = setInterval(() => {
      if (!document.querySelector("[data-testid=stSpinner], [data-testid=stProgress]")) return;
      clearInterval(timer);
      for (const name of page.chartScripts) import(`./static/js/${name}`);
    }, 1000);
  }

  // When a login lapses, Streamlit shows only a 401. A reload brings the login form, and keeps the address.
  function watchingTheLogin() {
    const check = () => fetch(location.pathname, { method: "HEAD", cache: "no-store" })
      .then((answer) => answer.status === 401 && location.reload(), () => {});
    setInterval(check, 5000);
    for (const event of ["focus", "pageshow"]) addEventListener(event, check);
  }

  // Streamlit makes each address a step in the history. What the server fills in or drops is none, nor are settings.
  function oneStepBack() {
    const push = history.pushState.bind(history);
    let hasActed = false;
    for (const event of ["click", "pointerup", "keydown", "input", "drop", "message"]) {
      addEventListener(event, ({ data }) => { hasActed ||= event !== "message" || Boolean(data?.kattn); }, true);
    }
    addEventListener("popstate", () => { hasActed = false; });
    history.pushState = (state, title, address) => {
      const [from, to] = [location.href, address].map((href) => new URL(href, location.href));
      const changed = [...from.searchParams.keys(), ...to.searchParams.keys()]
        .filter((key) => !page.noSteps.includes(key) && from.searchParams.get(key) !== to.searchParams.get(key));
      const isReplaced = (key) => from.searchParams.has(key) && to.searchParams.has(key);
      // A busy browser writes a new page's choices first and its path afterwards, which is all one step.
      const isNewPage = from.pathname !== to.pathname && (hasActed || changed.length > 0);
      const isStep = isNewPage || changed.some((key) => hasActed || isReplaced(key));
      if (!isStep) return history.replaceState(state, title, address);
      hasActed = false;
      push(state, title, address);
    };
  }

  // A bad setting is typed in a popover, which would then cover the error about it.
  function uncoveringErrors() {
    let shown;
    new MutationObserver(() => {
      const error = document.querySelector("[data-testid=stMain] [data-testid=stAlertContentError]")?.textContent;
      if (error && error !== shown) closePopover();
      shown = error;
    }).observe(document.body, { subtree: true, childList: true, characterData: true });
  }

  // Streamlit has its own words only in English. Users' text is in none of these places.
  function translating() {
    const places = `[data-testid=stMainMenuPopover], [data-testid=stStatusWidget], [data-testid=InputInstructions],
      [data-testid=stTooltipContent], [data-testid=stDialog],
      [role=listbox][data-empty], [role=option][data-key=__select_all__]`;
    const english = new WeakMap();
    const translated = (text) => {
      if (Object.hasOwn(page.words, text)) return page.words[text];
      for (const [words, translation] of Object.entries(page.words)) {
        const [before, after] = words.split("{what}");
        if (after === undefined || !text.startsWith(before) || !text.endsWith(after)) continue;
        return translation.replace("{what}", () => text.slice(before.length, text.length - after.length));
      }
      return text;
    };
    const put = (holder, text, write) => {
      const [original, written] = english.get(holder) ?? [];
      const source = text === written ? original : text, wanted = translated(source);
      english.set(holder, [source, wanted]);
      if (wanted !== text) write(wanted);
    };
    page.translate = () => {
      for (const place of document.querySelectorAll(places)) {
        const texts = document.createTreeWalker(place, NodeFilter.SHOW_TEXT);
        for (let node; (node = texts.nextNode()); ) put(node, node.data, (text) => { node.data = text; });
      }
      for (const named of document.querySelectorAll("[aria-label]:not(.kattn-drawing *, input:not([type=range], [type=file]), textarea)")) {
        put(named, named.getAttribute("aria-label"), (text) => named.setAttribute("aria-label", text));
      }
    };
    new MutationObserver(() => page.language !== "en" && page.translate())
      .observe(document.body, { subtree: true, childList: true, characterData: true });
  }
}
