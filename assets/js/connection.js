// A dead server cannot say that it is dead, so the browser keeps asking, and marks the page while it gets no answer.
(() => {
  const EVERY_MS = 2000;
  const PATIENCE_MS = 6000;

  async function check() {
    if (window.plantwatch?.isVouchedFor?.("connection")) return setTimeout(check, EVERY_MS);
    const answer = await fetch("/livez", { signal: AbortSignal.timeout(PATIENCE_MS) }).catch(() => null);
    await answer?.text().catch(() => null);
    document.documentElement.toggleAttribute("data-offline", !answer?.ok);
    setTimeout(check, EVERY_MS);
  }

  setTimeout(check, EVERY_MS);
})();
