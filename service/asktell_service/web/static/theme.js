// Light or dark: the system's choice, until the user makes one.
import { redrawCharts } from "./plot.js";

const CHOICE = "asktell-theme";
const system = matchMedia("(prefers-color-scheme: dark)");
const root = document.documentElement;

export function startTheme(toggle) {
  toggle.addEventListener("click", () => {
    localStorage.setItem(CHOICE, root.dataset.theme === "dark" ? "light" : "dark");
    apply();
  });
  system.addEventListener("change", apply);
  apply();
}

function apply() {
  root.dataset.theme = localStorage.getItem(CHOICE) ?? (system.matches ? "dark" : "light");
  redrawCharts();
}
