// The Judgment and Transcript tabs follow the address, so a link to a step opens the transcript and Back returns.

function showTab() {
  const target = document.getElementById(location.hash.slice(1));
  const panels = document.querySelectorAll("[data-panel]");
  const shown = target?.closest("[data-panel]") ?? panels[0];
  for (const panel of panels) {
    panel.hidden = panel !== shown;
    const tab = document.querySelector(`.tabs a[href="#${panel.id}"]`);
    if (panel === shown) tab.setAttribute("aria-current", "true");
    else tab.removeAttribute("aria-current");
  }
  for (const link of document.querySelectorAll("a[data-keeps-tab]")) link.hash = shown === panels[0] ? "" : shown.id;
  if (target === shown) {
    scrollTo(0, 0);
  } else if (target) {
    target.closest("details")?.setAttribute("open", "");
    target.scrollIntoView({ block: "center" });
  }
}

addEventListener("hashchange", showTab);
document.addEventListener("DOMContentLoaded", showTab);
