// Light or dark. This runs before the page is drawn, so that it does not flash in the other theme.

document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";

document.addEventListener("click", ({ target }) => {
  if (!(target instanceof Element && target.closest("#theme"))) return;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (document.documentElement.dataset.theme || system) === "dark" ? "light" : "dark";
  // A choice that equals the system's follows the system from then on.
  document.documentElement.dataset.theme = next === system ? "" : next;
  localStorage.setItem("theme", document.documentElement.dataset.theme);
});
