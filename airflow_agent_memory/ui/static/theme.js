// Follows the theme of the Airflow page around this one. It runs before the first paint, so nothing flashes.
(() => {
  const root = document.documentElement;
  const outer = window.frameElement?.ownerDocument.documentElement;
  if (!outer) return;
  const tokens = [...document.styleSheets[0].cssRules[0].style];

  function follow() {
    const theirs = getComputedStyle(outer);
    root.style.colorScheme = outer.classList.contains("dark") ? "dark" : "light";
    for (const token of tokens) {
      root.style.setProperty(token, theirs.getPropertyValue(`--chakra-colors-${token.slice(2)}`));
    }
  }

  follow();
  const observer = new MutationObserver(follow);
  observer.observe(outer, { attributeFilter: ["class"] });
  addEventListener("pagehide", () => observer.disconnect());
  root.classList.toggle("in-tab", /\/dags\/.+\/plugin\/[^/]+\/?$/.test(parent.location.pathname));
})();
