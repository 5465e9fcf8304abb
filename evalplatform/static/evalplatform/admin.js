// Behaviour that many pages share. Pages carry no inline script, so the content security policy can forbid it.

// An error page would replace a live panel and end its polling. The server bounds its own waits, and no page pushes history.
Object.assign(htmx.config, { noSwap: [204, 304, "4xx", "5xx"], defaultTimeout: 0, history: false });

document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm ?? event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

// A second click on a form with data-once would store or send everything twice.
document.addEventListener("submit", (event) => {
  if (event.defaultPrevented || !event.target.matches("[data-once]")) return;
  if (event.target.dataset.once === "sent") event.preventDefault();
  event.target.dataset.once = "sent";
});
addEventListener("pageshow", () => document.querySelectorAll("[data-once]").forEach((form) => (form.dataset.once = "")));

document.addEventListener("change", (event) => {
  if (event.target.matches("[data-autosubmit]")) event.target.form.requestSubmit();
});

// A link or button with data-key="j" is pressed by that key.
document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.closest("input, textarea, select")) return;
  document.querySelector(`[data-key~="${CSS.escape(event.key)}"]`)?.click();
});

// Some forms stay on a phone because they are also the way to read their object.
const phoneWidth = matchMedia("(max-width: 640px)");
function lockFormsOnPhones() {
  for (const fields of document.querySelectorAll("form:has(.phone-only) fieldset:is(:enabled, .phone-locked)")) {
    fields.disabled = fields.classList.toggle("phone-locked", phoneWidth.matches);
  }
}
phoneWidth.addEventListener("change", lockFormsOnPhones);
document.addEventListener("DOMContentLoaded", lockFormsOnPhones);

// Unfold leaves these without a name, and its sidebar switch out of the keyboard's reach.
document.addEventListener("DOMContentLoaded", () => {
  for (const control of document.querySelectorAll("#searchbar, #searchbar-submit")) control.ariaLabel = "Search this list";
  for (const toggle of document.querySelectorAll('span[x-on\\:click^="sidebar"]')) {
    Object.assign(toggle, { role: "button", tabIndex: 0, ariaLabel: "Show or hide the menu" });
    toggle.addEventListener("keydown", ({ key }) => ["Enter", " "].includes(key) && toggle.click());
  }
});
