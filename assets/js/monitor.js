// Runs the Monitor page from the route in callbacks/monitor/feed.py.
(() => {
  const EVERY_MS = 500;
  const EAGER = { everyMs: 100, forMs: 3000 }; // for the first rows of a stream that has only just begun
  const SEEKER_HELD_MS = 1500;
  const PATIENCE_MS = 7000;
  const JOB_EVERY_MS = 1000;
  const poke = (store) => dash_clientside.set_props(store, { data: Date.now() });
  let current = null;

  class MonitorPage {
    constructor(root, setup) {
      const plot = (name) => root.querySelector(`[data-plot=${name}]`);
      Object.assign(this, { root, setup, keys: {}, heard: performance.now(), plots: new plantwatch.LivePlots(plot("trends"), plot("boundary")) });
      if (setup.diagram) root.querySelector(".pw-diagram").innerHTML = setup.diagram; // ships with the package
      if (setup.replay) this.addSeeker();
    }

    async run() {
      const timers = [
        setInterval(() => this.show(), EVERY_MS),
        setInterval(() => this.root.querySelector(".pw-job") && this.update("diagnosis"), JOB_EVERY_MS),
      ];
      const eagerUntil = performance.now() + EAGER.forMs;
      const pauseMs = () => (!this.latest && performance.now() < eagerUntil ? EAGER.everyMs : EVERY_MS);
      await plantwatch.keepAsking(() => this.address(), (reply) => this.take(reply), () => this.root.isConnected, pauseMs);
      timers.forEach(clearInterval);
      this.plots.close();
    }

    choose(tags) {
      Object.assign(this, { tags, epoch: "" });
      for (const box of this.root.querySelectorAll(".monitor-choices input")) {
        box.disabled = box.checked ? tags.length === 1 : tags.length >= this.setup.most_trends;
      }
    }

    address() {
      const query = new URLSearchParams(this.tags.map((tag) => ["tag", tag]));
      if (this.setup.replay) query.set("feed", "replay");
      if (this.epoch) query.set("epoch", this.epoch);
      if (this.epoch && this.cursor !== null) query.set("after", this.cursor);
      this.askedTags = this.tags;
      return `/plants/${this.setup.plant}/feed?${query}`;
    }

    take(reply) {
      if (reply.page !== this.setup.page) return this.rebuild();
      if (this.askedTags !== this.tags) return;
      if (reply.scene) Object.assign(this, { scene: reply.scene, epoch: reply.scene.epoch, cursor: null, latest: null });
      if (reply.rows) Object.assign(this, { cursor: reply.rows.at(-1)[0], latest: reply.latest, counts: reply.counts });
      Object.assign(this, { headline: reply.headline, why: reply.gauge, freshness: reply.freshness, speed: reply.speed, ended: reply.ended, heard: performance.now() });
      for (const [part, key] of Object.entries(reply.parts)) if (key !== this.keys[part]) this.update(part);
      this.keys = reply.parts;
      for (const id of Object.keys(this.setup.parts.alarms)) plantwatch.vouchFor(id);
      if (reply.alive) plantwatch.vouchFor("connection");
      this.show();
      if (!reply.scene && !reply.rows) return;
      plantwatch.showReadings(this.root, this.scene.tags, this.latest);
      if (reply.scene) this.plots.reset(reply.scene);
      this.plots.add(reply.rows ?? [], reply.states, (this.latest ?? this.scene).offset_s);
    }

    // Each request would cancel the one before, so a slow server is given time.
    rebuild() {
      if (performance.now() - this.rebuilt < PATIENCE_MS) return;
      this.rebuilt = performance.now();
      poke(this.setup.stores.reload);
    }

    update(part) {
      for (const [id, store] of Object.entries(this.setup.parts[part])) if (document.getElementById(id)) poke(store);
    }

    show() {
      if (!this.scene) return this.root.toggleAttribute("data-stale", performance.now() - this.heard > PATIENCE_MS);
      const { stale, paused, text } = plantwatch.judgeAge(this.freshness, this.heard);
      const { clock = "", truth, confidence = null, novelty = null } = this.latest ?? {};
      this.root.toggleAttribute("data-stale", stale);
      this.root.toggleAttribute("data-flowing", !stale && !paused);
      plantwatch.fill(this.root, {
        ...this.scene.texts,
        clock,
        why: stale ? "" : this.why,
        age: this.ended && !stale ? "End of the replay" : text,
        truth: truth ? `True state: ${truth}` : "",
        confidence: confidence === null || !this.headline.is_class ? "" : `${Math.floor(confidence * 100)}% confidence`,
        novelty: novelty === null ? "" : `Novelty ${novelty.toFixed(novelty < 10 ? 2 : 0)}, limit 1`,
      });
      this.showHeadline();
      this.showGauge(stale ? null : (this.latest?.aop ?? null));
      this.showControls(paused);
      this.showCounts();
    }

    showHeadline() {
      const { state, meaning, kind, symbol } = this.headline;
      const box = this.root.querySelector(".monitor-fresh .monitor-headline");
      box.className = `monitor-headline pw-kind-${kind}`;
      box.querySelector(".pw-icon").style.maskImage = `url(/assets/icons/${symbol}.svg)`;
      box.querySelector("strong").title = state;
      plantwatch.fill(box, { state, meaning });
    }

    showGauge(aop) {
      const dial = this.root.querySelector("[role=meter]");
      const crossed = aop !== null && aop >= this.scene.li;
      dial.style.setProperty("--aop", aop ?? 0);
      dial.style.setProperty("--li", this.scene.li ?? 100);
      dial.setAttribute("aria-valuenow", Math.round(aop ?? 0));
      dial.parentElement.toggleAttribute("data-crossed", crossed);
      plantwatch.fill(dial.parentElement, { aop: aop === null ? "–" : `${Math.round(aop)}%`, crossed: crossed ? " reached" : "" });
    }

    showControls(paused) {
      const press = (button, pressed) => button?.setAttribute("aria-pressed", pressed);
      press(this.root.querySelector("[data-pace=play]"), !paused);
      press(this.root.querySelector("[data-pace=pause]"), paused);
      for (const button of this.root.querySelectorAll("[data-speed]")) {
        press(button, Math.abs(button.dataset.speed - this.speed) < 0.001);
      }
      for (const button of this.root.querySelectorAll("[data-scenario]")) {
        button.toggleAttribute("data-new", !this.scene.taught.includes(button.dataset.scenario));
      }
      const held = this.seeker?.matches(":active") || performance.now() < this.seekerHeldUntil;
      if (this.seeker && this.cursor !== null && !held) this.seeker.value = this.cursor;
    }

    showCounts() {
      const rows = [...this.root.querySelectorAll(".pw-matrix tbody tr")].map((row) => row.querySelectorAll("td"));
      if (rows.length !== this.counts?.length || rows[0]?.length !== this.counts[0]?.length) return; // being redrawn
      this.counts.forEach((counts, row) => {
        const total = counts.reduce((sum, count) => sum + count, 0) || 1;
        counts.forEach((count, column) => {
          rows[row][column].textContent = count ? count.toLocaleString("en") : "";
          rows[row][column].style.setProperty("--share", (count / total).toFixed(2));
        });
      });
    }

    // Made here, because React would put a slider of its own back wherever it last saw it.
    addSeeker() {
      const [min, max] = this.setup.range;
      const hold = () => (this.seekerHeldUntil = performance.now() + SEEKER_HELD_MS);
      this.seeker = Object.assign(document.createElement("input"), {
        type: "range",
        min,
        max,
        step: "any",
        value: min,
        ariaLabel: "Position in the replay",
        disabled: !this.setup.may_drive,
        oninput: hold,
        onchange: () => {
          hold();
          dash_clientside.set_props(this.setup.stores.seek, { data: { time: this.seeker.valueAsNumber, at: Date.now() } });
        },
      });
      this.root.querySelector("[data-seek]").append(this.seeker);
    }
  }

  function follow(setup, tags) {
    const root = document.getElementById(setup.root);
    if (!root) return;
    const fresh = current?.root !== root;
    if (fresh) current = new MonitorPage(root, setup);
    current.choose(tags);
    if (fresh) current.run();
  }

  window.dash_clientside = { ...window.dash_clientside, monitor: { follow, reload: (store) => void poke(store) } };
})();
