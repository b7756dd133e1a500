// Light or dark: the user's last choice, or else the system's. Runs before the first paint.
(() => {
  const KEY = "plantwatch-theme";
  const system = matchMedia("(prefers-color-scheme: dark)");
  const page = document.documentElement.dataset;
  const apply = () => (page.bsTheme = localStorage.getItem(KEY) ?? (system.matches ? "dark" : "light"));

  apply();
  system.addEventListener("change", apply);
  addEventListener("storage", apply);
  addEventListener("click", (event) => {
    if (!event.target.closest("[data-theme-toggle]")) return;
    localStorage.setItem(KEY, page.bsTheme === "dark" ? "light" : "dark");
    apply();
  });
})();
