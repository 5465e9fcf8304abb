// The forms that start a run: rows of models, one implementation a tool, and the step that names the run.

function clear(container) {
  for (const select of container.querySelectorAll("select")) select.value = "";
  container.dispatchEvent(new Event("change", { bubbles: true }));
}

function updateModelButtons(list) {
  const shown = list.querySelectorAll("[data-model-row]:not([hidden])").length;
  list.querySelector("[data-action=addModel]").disabled = shown >= Number(list.dataset.models);
  for (const button of list.querySelectorAll("[data-action=removeModel]")) button.hidden = shown === 1;
}

// A project may list hundreds of models, so the server sends one row and the others are copies of it.
function copyOfFirstRow(rows) {
  const row = rows[0].cloneNode(true);
  for (const error of row.querySelectorAll(".field-error")) error.remove();
  for (const element of row.querySelectorAll("*")) {
    for (const { name, value } of element.attributes) {
      element.setAttribute(name, value.replace(/model_0/, `model_${rows.length}`).replace(/Model 1\b/, `Model ${rows.length + 1}`));
    }
  }
  row.querySelector("legend, label").textContent = `Model ${rows.length + 1}`;
  rows[rows.length - 1].after(row);
  return row;
}

const formActions = {
  addModel(button) {
    const list = button.closest("[data-models]");
    const row = list.querySelector("[data-model-row][hidden]") ?? copyOfFirstRow(list.querySelectorAll("[data-model-row]"));
    row.hidden = false;
    clear(row);
    updateModelButtons(list);
    row.querySelector("select").focus();
  },
  removeModel(button) {
    const list = button.closest("[data-models]");
    const row = button.closest("[data-model-row]");
    row.hidden = true;
    clear(row);
    updateModelButtons(list);
    list.querySelector("[data-action=addModel]").focus();
  },
  removeUserModel(button) {
    const section = button.closest("details");
    clear(section);
    section.open = false;
    section.querySelector("summary").focus();
  },
  askForName(button) {
    if (button.form.reportValidity()) button.form.querySelector("dialog").showModal();
  },
  closeDialog(button) {
    button.closest("dialog").close();
  },
};

document.addEventListener("click", (event) => {
  const button = event.target.closest("[data-action]");
  if (button) formActions[button.dataset.action]?.(button);
});

// Enter in a field leads to the name, as the Execute button does, and does not start the run unnamed.
document.addEventListener("submit", (event) => {
  const dialog = event.target.querySelector("dialog:not([open])");
  if (!dialog) return;
  event.preventDefault();
  dialog.showModal();
});

document.addEventListener("change", ({ target }) => {
  if (!target.checked) return;
  for (const box of target.closest("[data-one-of]")?.querySelectorAll("input") ?? []) box.checked = box === target;
});

// A dataset that belongs to an agent is run on that agent, unless another is chosen afterwards.
document.addEventListener("change", ({ target }) => {
  if (target.name !== "dataset") return;
  const agent = JSON.parse(document.getElementById("agents-by-dataset").textContent)[target.value];
  if (target.form.agent.querySelector(`option[value="${agent}"]`)) target.form.agent.value = agent;
});

// A field that the browser refuses cannot be shown to the user while its section is folded.
document.addEventListener("invalid", ({ target }) => target.closest("details")?.setAttribute("open", ""), true);

document.addEventListener("DOMContentLoaded", () => {
  document.querySelectorAll("[data-models]").forEach(updateModelButtons);
  document.querySelector(".field-error")?.scrollIntoView({ block: "center" });
});
