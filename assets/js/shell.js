// The frame's part in the browser: messages, the title, and the gate of polled parts.
(() => {
  const TOAST_MS = { done: 5000, problem: 12000 };
  const PATIENCE_MS = 8000;
  const UNPROMPTED_MS = 20000; // a part that is vouched for is still asked for now and then

  function toast({ text, kind }) {
    const shelf = document.getElementById("frame-toasts");
    [...shelf.children].find((shown) => shown.textContent === text)?.remove();
    const box = Object.assign(document.createElement("div"), {
      className: `pw-toast pw-toast-${kind}`,
      textContent: text,
      onclick: () => box.remove(),
    });
    shelf.append(box);
    shelf.togglePopover(false); // shown anew, it rises above a dialog that has opened since
    shelf.showPopover();
    setTimeout(() => box.remove(), TOAST_MS[kind]);
  }

  let shownPath = location.pathname;

  // Called for each page as it arrives.
  function title(text) {
    if (shownPath !== location.pathname) scrollTo({ top: 0, behavior: "instant" });
    shownPath = location.pathname;
    document.title = `${text} · Plantwatch`;
  }

  function navigate(change, path) {
    history[change](null, "", path);
    dispatchEvent(new PopStateEvent("popstate")); // which dcc.Location follows
  }

  const go = (path) => navigate("pushState", path);
  const redirect = (path) => navigate("replaceState", path);

  const reload = (store) => dash_clientside.set_props(store, { data: Date.now() });

  function gate(_tick, asked, answered, name) {
    const waiting = asked && asked !== answered && Date.now() - asked < PATIENCE_MS;
    const current = plantwatch.isVouchedFor(name) && asked === answered && Date.now() - asked < UNPROMPTED_MS;
    return waiting || current || plantwatch.offline() ? dash_clientside.no_update : Date.now();
  }

  const blank = () => null;

  window.dash_clientside = { ...window.dash_clientside, shell: { toast, title, go, redirect, reload, gate, blank } };
})();
