document.addEventListener("click", (event) => {
  const rows = event.target.closest("[data-add-row]")?.closest("[data-rows]");
  if (!rows) return;
  const blank = rows.querySelector("template");
  const total = rows.querySelector("[name$=TOTAL_FORMS]");
  blank.insertAdjacentHTML("beforebegin", blank.innerHTML.replaceAll("__prefix__", total.value++));
  blank.previousElementSibling.querySelector("input, select, textarea").focus();
});

// A store implementation's form shows only the parts that its operation uses.
const operation = document.getElementById("id_operation");
function showUsedParts() {
  for (const part of document.querySelectorAll("[data-operations]")) {
    part.hidden = !part.dataset.operations.split(" ").includes(operation.value);
  }
}
operation?.addEventListener("change", showUsedParts);
showUsedParts();
