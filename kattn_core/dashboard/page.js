// Sets a page up. It may run again on any rerun, so whatever must happen once is guarded.
function kattnSetUp(language) {
  document.documentElement.lang = language;
  window.kattnScroll = (place, when) => {
    if (window.kattnScrolled === when) return;
    window.kattnScrolled = when;
    // Once more after what follows has been drawn, as the page may have been too short to scroll that far.
    for (const delay of [0, 700]) setTimeout(() => document.getElementById(`kattn-${place}`)?.scrollIntoView(), delay);
  };
  // When a login lapses, Streamlit shows only a 401. A reload brings the login form, and keeps the address.
  if (!window.kattnWatch) {
    const check = () => fetch(location.pathname, { method: "HEAD", cache: "no-store" })
      .then((answer) => answer.status === 401 && location.reload(), () => {});
    window.kattnWatch = setInterval(check, 5000);
    for (const event of ["focus", "pageshow"]) addEventListener(event, check);
  }
}
