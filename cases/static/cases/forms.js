// The forms of cases: rows that come and go, controls that follow an item's kind, and the import's preview.
(() => {
  const deletion = (row) => row.querySelector('[name$="-DELETE"]');

  function showControlsOf(item) {
    const kind = item.querySelector('[name$="-kind"]').value;
    for (const control of item.querySelectorAll("[data-kinds]")) {
      control.hidden = !control.dataset.kinds.split(" ").includes(kind);
    }
    item.querySelector("[data-item-text] label").textContent = kind ? "Description (optional)" : "What must be true";
  }

  function refresh() {
    document.querySelectorAll("[data-item]").forEach(showControlsOf);
    for (const row of document.querySelectorAll("[data-row]")) row.hidden = Boolean(deletion(row).value);
    for (const place of document.querySelectorAll("[data-destination]")) {
      place.querySelector("[data-new-name]").hidden = Boolean(place.querySelector("select").value);
    }
  }

  function addRow(rows) {
    const total = rows.querySelector('[name$="-TOTAL_FORMS"]');
    const template = rows.querySelector("template");
    template.insertAdjacentHTML("beforebegin", template.innerHTML.replaceAll("__prefix__", total.value++));
    template.previousElementSibling.querySelector("textarea").focus();
  }

  document.addEventListener("click", ({ target }) => {
    if (target.matches("[data-add-row]")) addRow(target.closest("[data-rows]"));
    else if (target.matches("[data-remove-row]")) {
      deletion(target.closest("[data-row]")).value = "on";
      target.closest("[data-rows]").querySelector("[data-add-row]").focus();
    } else return;
    refresh();
  });

  document.addEventListener("change", ({ target }) => {
    refresh();
    const preview = target.form?.querySelector("[data-preview]");
    if (preview && target.name !== "new_name") {
      preview.firstElementChild.replaceChildren();
      if (target.form.elements.file.value) htmx.trigger(preview, "preview");
    }
  });

  // A browser reports no change when the corrected file has the name of the one it holds.
  document.addEventListener("htmx:after:swap", ({ target }) => {
    if (target.querySelector("[data-refused]")) target.closest("form").elements.file.value = "";
  });
  function showPreviewFailure({ target, detail }) {
    if (!target.matches?.("[data-preview]")) return;
    const problem = detail.ctx?.response?.status === 413 ? "The file is too large." : "The file could not be read.";
    const notice = Object.assign(document.createElement("p"), { className: "notice bad", textContent: problem });
    target.firstElementChild.replaceChildren(notice);
  }
  document.addEventListener("htmx:response:error", showPreviewFailure);
  document.addEventListener("htmx:error", showPreviewFailure);

  // Suggest the project's tags for the name being typed, not only for the first.
  const tags = document.getElementById("tag-names");
  const names = [...(tags?.options ?? [])].map((option) => option.value);
  document.addEventListener("input", ({ target }) => {
    if (!target.matches("[data-tags]")) return;
    const typed = target.value.match(/^.*,\s*/)?.[0] ?? "";
    names.forEach((name, index) => {
      tags.options[index].value = typed + (/[,;]/.test(name) ? `"${name.replaceAll('"', '""')}"` : name);
    });
  });

  // Ask before typed work is lost by leaving the page.
  let unsaved = false;
  document.addEventListener("input", ({ target }) => (unsaved ||= Boolean(target.closest("[data-guard-changes]"))));
  addEventListener("submit", (event) => (unsaved &&= event.defaultPrevented));
  addEventListener("beforeunload", (event) => unsaved && event.preventDefault());

  addEventListener("pageshow", () => refresh());
  refresh();
})();
