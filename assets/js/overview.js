// Keeps the Overview's cards up to date from the route in callbacks/overview.py.
(() => {
  const EVERY_MS = 2000;
  const FEW_PLANTS = 9;
  const STALE = ["bad data", "stale"];

  class Overview {
    constructor(root, setup) {
      Object.assign(this, { root, setup, plants: null, cards: new Map() });
      this.shelf = root.querySelector(".overview-plants");
      this.search = root.querySelector("input[type=search]");
      this.search.addEventListener("input", () => this.show());
      this.shelf.addEventListener("click", (event) => {
        const link = event.target.closest("a");
        if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
        event.preventDefault();
        dash_clientside.shell.go(link.href);
      });
    }

    async run() {
      const timer = setInterval(() => this.show(), 1000);
      const take = (plants) => Object.assign(this, { plants, heard: performance.now() }).show();
      await plantwatch.keepAsking(() => this.setup.source, take, () => this.root.isConnected, EVERY_MS);
      clearInterval(timer);
    }

    show() {
      if (!this.plants) return;
      const plants = this.plants.map((plant) => {
        const age = plant.freshness && plantwatch.judgeAge(plant.freshness, this.heard);
        return { ...plant, age: age?.text ?? "", state: age?.stale ? STALE : plant.state };
      });
      const lost = (plant) => plant.state[0] === STALE[0];
      const many = plants.length > FEW_PLANTS;
      // Among many, those that need somebody come first. Otherwise each keeps its place.
      const urgency = (plant) => 4 * Boolean(plant.event) + 2 * lost(plant) + Boolean(plant.cards || plant.shift);
      if (many) plants.sort((a, b) => urgency(b) - urgency(a));
      this.cards = new Map(plants.map((plant) => [plant.id, this.draw(plant)]));
      const cards = [...this.cards.values()];
      if (cards.length !== this.shelf.children.length || cards.some((card, i) => card !== this.shelf.children[i])) {
        const focused = document.activeElement;
        this.shelf.replaceChildren(...cards);
        focused.focus({ preventScroll: true });
      }
      this.root.dataset.plants = many ? "many" : plants.length ? "few" : "none";
      plantwatch.fill(this.root.querySelector(".overview-totals"), {
        "total-plants": `${plants.length}`,
        "total-events": `${plants.filter((plant) => plant.event).length}`,
        "total-shifts": `${plants.filter((plant) => plant.shift).length}`,
        "total-stale": `${plants.filter(lost).length}`,
        "total-cards": `${plants.reduce((sum, plant) => sum + plant.cards, 0)}`,
      });
    }

    draw(plant) {
      const card = this.cards.get(plant.id) ?? this.copy(".overview-card");
      const [page, review] = card.querySelectorAll("a");
      page.href = `/plants/${plant.id}`;
      review.href = `${page.href}/review`;
      review.hidden = !plant.cards;
      card.hidden = !plant.name.toLowerCase().includes(this.search.value.trim().toLowerCase());
      card.dataset.kind = (plant.state === STALE ? STALE : (plant.event ?? plant.shift ?? plant.state))[0];
      card.querySelector(".overview-band").style.backgroundImage = this.gradient(plant.band ?? []);
      this.place(card, "mode", plant.mode, () => this.copy(`.pw-mode-${plant.mode}`));
      for (const name of ["state", "event", "shift"]) this.place(card, name, plant[name], () => this.badge(...plant[name]));
      const latest = plant.novelty?.at(-1) ?? null;
      this.chart(card, plant.novelty ?? []);
      plantwatch.fill(card, {
        tag: "",
        ...plant,
        cards: `${plant.cards} to review`,
        latest: latest === null ? "" : `${latest.toFixed(latest < 10 ? 2 : 0)}, limit 1`,
      });
      return card;
    }

    // The limit is halfway up on every card. Below it the scale is even, and above it logarithmic.
    chart(card, novelty) {
      const chart = card.querySelector(".overview-chart");
      chart.parentElement.hidden = novelty.every((value) => value === null);
      if (chart.drawn === novelty) return;
      chart.drawn = novelty;
      const decades = Math.log10(Math.max(10, ...novelty));
      const y = (value) => (50 - 48 * (value > 1 ? Math.log10(value) / decades : value - 1)).toFixed(1);
      const steps = novelty.map((value, x) => (value === null ? "" : `${(novelty[x - 1] ?? null) === null ? "M" : "L"}${x} ${y(value)}`));
      chart.innerHTML = `<svg viewBox="0 0 ${Math.max(novelty.length - 1, 1)} 100" preserveAspectRatio="none"><path d="${steps.join("")}"/></svg>`;
    }

    place(card, name, value, make) {
      const place = card.querySelector(`[data-place=${name}]`);
      if (place.dataset.value === String(value)) return;
      place.dataset.value = String(value);
      place.replaceChildren(...(value ? [make()] : []));
    }

    badge(kind, text) {
      const badge = this.copy(`.pw-kind-${kind.replace(" ", "-")}`);
      badge.lastChild.textContent = text;
      return badge;
    }

    copy(selector) {
      return this.root.querySelector(`.overview-patterns ${selector}`).cloneNode(true);
    }

    gradient(band) {
      const total = band.reduce((sum, [, rows]) => sum + rows, 0);
      let done = 0;
      const stops = band.map(([kind, rows]) => `${this.setup.bands[kind]} 0 ${(100 * (done += rows)) / total}%`);
      return total ? `linear-gradient(90deg, ${stops})` : "none";
    }
  }

  const follow = (setup) => void new Overview(document.querySelector(".overview"), setup).run();
  window.dash_clientside = { ...window.dash_clientside, overview: { follow } };
})();
