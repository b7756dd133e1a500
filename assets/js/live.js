// What the live pages share: asking for data, judging its age, and filling in text.
Object.assign((window.plantwatch ??= {}), {
  offline: () => "offline" in document.documentElement.dataset,

  // A page whose own feed brings news of the "connection", or of a polled part, says so with each reply.
  // While it does, nobody else needs to ask.
  vouchedAt: new Map(),
  vouchFor(name) {
    this.vouchedAt.set(name, performance.now());
  },
  isVouchedFor(name) {
    const LASTS_MS = 1500;
    return performance.now() - this.vouchedAt.get(name) < LASTS_MS;
  },

  // Asks for `address()` again and again, one request at a time, until `active()` is false.
  // `everyMs` is a number, or a function that gives the next pause.
  async keepAsking(address, take, active, everyMs) {
    while (active()) {
      if (!document.hidden && !this.offline()) {
        const answer = await fetch(address(), { signal: AbortSignal.timeout(8000) }).catch(() => null);
        const reply = answer?.ok && (await answer.json().catch(() => null));
        if (reply && active()) await Promise.resolve(reply).then(take).catch(reportError);
      }
      await new Promise((resolve) => setTimeout(resolve, everyMs.call?.() ?? everyMs));
    }
  },

  // Only the browser can tell that the server itself has gone quiet. `heard` is when `freshness` came.
  judgeAge({ age_s, limit_s, up }, heard) {
    const [SLACK_S, SILENCE_S] = [3, 7];
    const silence = (performance.now() - heard) / 1000;
    const age = age_s === null ? null : age_s + silence;
    const paused = limit_s === null;
    const unheard = silence > SILENCE_S || this.offline();
    const late = !paused && (age_s > limit_s || age > limit_s + SLACK_S);
    const stale = !up || age === null || unheard || late;
    if (age === null) return { stale, paused, text: "No data yet" };
    const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([size]) => age >= 2 * size) ?? [1, "s"];
    return { stale, paused, text: `${stale ? "Stale: data" : paused ? "Paused: data" : "Data"} ${Math.floor(age / size)} ${unit} old` };
  },

  // Puts each text into the elements whose data-show has its name.
  fill(root, texts) {
    for (const element of root.querySelectorAll("[data-show]")) {
      const text = texts[element.dataset.show];
      if (text !== undefined && element.textContent !== text) element.textContent = text;
    }
  },
});
