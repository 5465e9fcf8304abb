document.getElementById("add-model-row").addEventListener("click", () => {
  const total = document.getElementById("id_models-TOTAL_FORMS");
  const rows = document.getElementById("model-rows");
  const blank = document.getElementById("new-model-row").innerHTML;
  rows.insertAdjacentHTML("beforeend", blank.replaceAll("__prefix__", total.value++));
  rows.lastElementChild.querySelector("input").focus();
});
