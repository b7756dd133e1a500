// Keeps the Overview's cards up to date from the route in callbacks/overview.py.
(() => {
  const EVERY_MS = 2000;
  const FEW_PLANTS = 9;
  const MOST_UNFOLDED = 80;
  const STALE = ["bad data", "stale"];
  const PASSING = ["unknown", "fault", "attack", "recovering"];
  const NEEDS = { "total-events": "with an open event", "total-stale": "without fresh data", "total-shifts": "shifted", "total-cards": "to review" };

  const lost = (plant) => plant.state[0] === STALE[0];
  const unjudged = (plant) => plant.state[0] === "waiting";
  // An open event, by its class's priority. Then lost data, then what can wait.
  const urgency = (plant) => (plant.event ? 16 * (1 + plant.priority) : 0) + 8 * lost(plant) + 4 * Boolean(plant.trouble) + 2 * Boolean(plant.shift) + Boolean(plant.cards || unjudged(plant));

  const totals = (plants) => ({
    "total-plants": `${plants.length}`,
    "total-events": `${plants.filter((plant) => plant.event).length}`,
    "total-shifts": `${plants.filter((plant) => plant.shift).length}`,
    "total-stale": `${plants.filter(lost).length}`,
    "total-cards": `${plants.reduce((sum, plant) => sum + plant.cards, 0)}`,
  });

  function arrange(parent, children) {
    if (children.length !== parent.children.length || children.some((child, i) => child !== parent.children[i])) parent.replaceChildren(...children);
  }

  class Overview {
    constructor(root, setup) {
      Object.assign(this, { root, setup, plants: null, cards: new Map(), tiles: new Map(), areas: new Map() });
      this.shelf = root.querySelector(".overview-plants");
      this.search = root.querySelector("input[type=search]");
      this.search.addEventListener("input", () => this.show());
      this.shelf.addEventListener("toggle", () => this.show(), true);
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
      const address = () => `${this.setup.source}?${new URLSearchParams([...this.cards.keys()].map((id) => ["cards", id]))}`;
      await plantwatch.keepAsking(address, take, () => this.root.isConnected, EVERY_MS);
      clearInterval(timer);
    }

    show() {
      if (!this.plants) return;
      const plants = this.plants.map((plant) => {
        const age = plant.freshness && plantwatch.judgeAge(plant.freshness, this.heard);
        return { ...plant, age: age?.text ?? "", state: age?.stale ? STALE : plant.state };
      });
      const many = plants.length > FEW_PLANTS;
      const hasAreas = plants.some((plant) => plant.area);
      // Those that need somebody come first, and so do their areas. A few plants without areas keep their places.
      if (many || hasAreas) plants.sort((a, b) => urgency(b) - urgency(a));
      const wanted = this.search.value.trim().toLowerCase();
      const found = plants.filter((plant) => [plant.name, plant.area, plant.type].some((text) => text?.toLowerCase().includes(wanted)));
      // Where not all can have a card, only those get one that need somebody.
      const carded = found.length > this.setup.most ? found.filter(urgency).slice(0, this.setup.most) : found;
      this.cards = new Map(carded.map((plant) => [plant.id, this.draw(plant)]));
      const tiles = new Map();
      const areas = new Map(found.map((plant) => [plant.area, []]));
      for (const plant of found) areas.get(plant.area).push(plant);
      const focused = document.activeElement;
      this.areas = new Map([...areas].map(([name, members]) => [name, this.area(name, members, hasAreas, found.length > MOST_UNFOLDED, tiles)]));
      this.tiles = tiles;
      arrange(this.shelf, [...this.areas.values()]);
      if (focused !== document.activeElement) focused.focus({ preventScroll: true });
      this.root.dataset.plants = many ? "many" : plants.length ? "few" : "none";
      plantwatch.fill(this.root.querySelector(".overview-totals"), totals(plants));
    }

    area(name, plants, isHeaded, folds, drawn) {
      const area = this.areas.get(name) ?? this.copy(".overview-area");
      const [head, cards, tiles, fold] = area.children;
      const sums = totals(plants);
      const needs = Object.entries(NEEDS).filter(([key]) => sums[key] !== "0").map(([key, words]) => `${sums[key]} ${words}`);
      head.hidden = !isHeaded;
      plantwatch.fill(head, { area: name ?? "No area", summary: [`${plants.length} plant${plants.length > 1 ? "s" : ""}`, ...needs].join(" · ") });
      arrange(cards, plants.flatMap((plant) => this.cards.get(plant.id) ?? []));
      // Or the quiet plants of one area would push the next area's troubles off the screen.
      const others = plants.filter((plant) => !this.cards.has(plant.id));
      const folded = folds ? others.filter((plant) => !urgency(plant)) : [];
      const tile = (plant) => drawn.set(plant.id, this.tile(plant)).get(plant.id);
      fold.hidden = !folded.length;
      plantwatch.fill(fold.firstChild, { quiet: `${folded.length} with nothing to attend to` });
      arrange(tiles, (folds ? others.filter(urgency) : others).map(tile));
      arrange(fold.lastChild, fold.open ? folded.map(tile) : []);
      return area;
    }

    tile(plant) {
      const tile = this.tiles.get(plant.id) ?? this.copy(".overview-tile");
      // Single samples come and go. A tile tells of what lasts.
      const state = PASSING.includes(plant.state[0]) ? ["normal", "no open event"] : plant.state;
      const [kind, words] = plant.state === STALE ? STALE : (plant.event ?? plant.shift ?? state);
      const said = [words, plant.cards && `${plant.cards} to review`, plant.trouble].filter(Boolean).join(" · ");
      if (tile.title === `${plant.name}: ${said}`) return tile;
      Object.assign(tile, { href: `/plants/${plant.id}`, title: `${plant.name}: ${said}` }).dataset.kind = kind;
      plantwatch.fill(tile, { name: plant.name, words: said });
      return tile;
    }

    draw(plant) {
      const card = this.cards.get(plant.id) ?? this.copy(".overview-card");
      const [page, review] = card.querySelectorAll("a");
      page.href = `/plants/${plant.id}`;
      review.href = `${page.href}/review`;
      review.hidden = !plant.cards;
      card.dataset.kind = (plant.state === STALE ? STALE : (plant.event ?? plant.shift ?? plant.state))[0];
      card.querySelector(".overview-band").style.backgroundImage = this.gradient(plant.band ?? []);
      this.place(card, "mode", plant.mode, () => this.copy(`.pw-mode-${plant.mode}`));
      for (const name of ["state", "event", "shift"]) this.place(card, name, plant[name], () => this.badge(...plant[name]));
      const latest = plant.novelty?.at(-1) ?? null;
      this.chart(card, plant.novelty ?? []);
      plantwatch.fill(card, {
        tag: "",
        note: "",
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
