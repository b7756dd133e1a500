// Follows the guided tour that the server runs. Only the tab that started it does, also after a reload.
(() => {
  const KEY = "plantwatch-tour";
  const EVERY_MS = 400;
  // A presenter's clicker sends Page Down and Page Up, or the arrows, and B or a full stop to blank the screen.
  const CLICKER = { PageDown: "next", PageUp: "pause", Escape: "stop" };
  const KEYS = { ...CLICKER, ArrowRight: "next", ArrowLeft: "pause", b: "pause", ".": "pause" };
  const highlight = new CSSStyleSheet();
  document.adoptedStyleSheets = [...document.adoptedStyleSheets, highlight];
  let current = null;

  class Follower {
    constructor({ source, form }, key) {
      Object.assign(this, { form, address: `${source}/${key}`, bar: document.querySelector(".tour"), done: new Set() });
      sessionStorage.setItem(KEY, key);
    }

    run() {
      plantwatch.keepAsking(() => this.address, (reply) => this.take(reply), () => current === this, EVERY_MS);
    }

    async send(command) {
      const answer = await fetch(`${this.address}/${command}`, { method: "POST" }).catch(() => null);
      if (answer?.ok) this.take(await answer.json());
      else if (command === "stop") this.end();
    }

    take({ tour }) {
      if (current !== this) return;
      if (!tour) return this.end();
      if (tour.number < this.number) return; // overtaken by the answer to a command
      this.number = tour.number;
      this.show(tour);
      this.once("open", true, () => {
        if (location.pathname + location.search !== tour.path) dash_clientside.shell.go(tour.path);
        highlight.replaceSync(`${tour.look} { outline: var(--tour-outline); outline-offset: -1px; }`);
      });
      const target = location.pathname === tour.path && document.querySelector(tour.look);
      this.once("scroll", target, () => target.scrollIntoView({ block: "nearest" }));
      this.once("fill", tour.verdict && document.getElementById(this.form.kind), () => {
        for (const [name, id] of Object.entries(this.form)) dash_clientside.set_props(id, { value: tour.verdict[name] });
      });
    }

    // Does a thing once in a step, as soon as it is `ready`. After that the presenter may look around.
    once(name, ready, act) {
      if (!ready || this.done.has(`${name} ${this.number}`)) return;
      this.done.add(`${name} ${this.number}`);
      act();
    }

    show({ number, steps, title, caption, phase, paused }) {
      const surprise = phase === "surprise";
      document.documentElement.dataset.touring = phase;
      this.bar.style.setProperty("--done", (number - (phase === "found" ? 0 : 0.5)) / steps);
      plantwatch.fill(this.bar, {
        count: `${number} of ${steps}${paused ? " · paused" : ""}`,
        title: surprise ? "Not as planned" : title,
        caption,
        pause: paused ? "Resume" : "Pause",
        next: number === steps && (surprise || phase === "found") ? "Finish" : surprise ? "Go on anyway" : "Next",
        stop: "Stop",
      });
    }

    end() {
      current = null;
      sessionStorage.removeItem(KEY);
      highlight.replaceSync("");
      delete document.documentElement.dataset.touring;
    }
  }

  function follow(setup, started) {
    const key = started ?? sessionStorage.getItem(KEY);
    if (key) (current = new Follower(setup, key)).run();
  }

  addEventListener("click", ({ target }) => {
    const command = target.closest("[data-tour]")?.dataset.tour;
    if (command) current?.send(command);
  });

  addEventListener("keydown", (event) => {
    const typing = event.target.closest("input, textarea, select, [role=slider]");
    const command = (typing ? CLICKER : KEYS)[event.key];
    const taken = event.altKey || event.ctrlKey || event.metaKey || document.querySelector("dialog[open]");
    if (!current || !command || taken) return;
    event.preventDefault();
    if (!event.repeat) current.send(command);
  });

  window.dash_clientside = { ...window.dash_clientside, tour: { follow } };
})();
