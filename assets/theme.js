// Light or dark (the user's last choice, or else the system's), and presentation mode. Runs before the first paint.
(() => {
  const THEME = "plantwatch-theme";
  const PRESENTING = "plantwatch-presenting";
  const system = matchMedia("(prefers-color-scheme: dark)");
  const page = document.documentElement;

  function apply() {
    page.dataset.bsTheme = localStorage.getItem(THEME) ?? (system.matches ? "dark" : "light");
    page.toggleAttribute("data-presenting", localStorage.getItem(PRESENTING) === "true");
    document.querySelector("[data-presenting-toggle]")?.setAttribute("aria-pressed", "presenting" in page.dataset);
  }

  apply();
  system.addEventListener("change", apply);
  addEventListener("storage", apply);
  addEventListener("focusin", apply); // the switch is drawn after this script has run
  addEventListener("click", ({ target }) => {
    if (target.closest("[data-theme-toggle]")) localStorage.setItem(THEME, page.dataset.bsTheme === "dark" ? "light" : "dark");
    else if (target.closest("[data-presenting-toggle]")) localStorage.setItem(PRESENTING, !("presenting" in page.dataset));
    else return;
    apply();
  });
})();
