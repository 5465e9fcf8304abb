// The selected cases. They live in this browser tab, so they survive paging, filtering and a visit to a case.
(() => {
  const bar = document.querySelector("[data-selection]");
  const key = `selection ${bar.dataset.selection}`;
  let selected = new Set();
  let lastClicked = null;

  const boxesIn = (root) => [...root.querySelectorAll("[data-case]")];
  const idsAt = async (url) => (await (await fetch(url)).json()).ids.map(String);

  function show() {
    const ids = [...selected].join(",");
    const count = selected.size.toLocaleString("en");
    bar.querySelector("[data-count]").textContent = `${count} selected`;
    bar.querySelector("[data-delete]").dataset.confirm =
      `Delete ${count} selected case${selected.size === 1 ? "" : "s"}, on every page? Past evaluations keep their own copies.`;
    for (const input of bar.querySelectorAll("[name=selection]")) input.value = ids;
    for (const button of bar.querySelectorAll("[data-needs-selection]")) button.disabled = !ids;
    for (const box of boxesIn(document)) box.checked = selected.has(box.value);
    for (const all of document.querySelectorAll("[data-select-page]")) {
      const boxes = boxesIn(all.closest("table"));
      all.checked = boxes.every((box) => box.checked);
      all.indeterminate = !all.checked && boxes.some((box) => box.checked);
    }
    sessionStorage.setItem(key, ids);
  }

  function set(ids, on) {
    for (const id of ids) on ? selected.add(id) : selected.delete(id);
    show();
  }

  document.addEventListener("click", async (event) => {
    const { target } = event;
    if (target.matches("[data-case]")) {
      const boxes = boxesIn(document);
      const ends = [event.shiftKey && lastClicked ? lastClicked : target, target].map((box) => boxes.indexOf(box));
      lastClicked = target;
      set(boxes.slice(Math.min(...ends), Math.max(...ends) + 1).map((box) => box.value), target.checked);
    } else if (target.matches("[data-select-page]")) {
      set(boxesIn(target.closest("table")).map((box) => box.value), target.checked);
    } else if (target.matches("[data-select-all]")) {
      event.preventDefault();
      set(await idsAt(target.dataset.selectAll), true);
    } else if (target.matches("[data-clear]")) {
      set([...selected], false);
    }
  });
  document.addEventListener("htmx:after:swap", show);

  function restore() {
    selected = new Set(sessionStorage.getItem(key)?.split(",").filter(Boolean));
    show();
    if (!selected.size) return;
    // Some may have been deleted since. Leaving the page meanwhile breaks off the request, which is harmless.
    idsAt(bar.dataset.selection).then((ids) => {
      const existing = new Set(ids);
      set([...selected].filter((id) => !existing.has(id)), false);
    }, () => {});
  }
  addEventListener("pageshow", (event) => event.persisted && restore());
  restore();
})();
