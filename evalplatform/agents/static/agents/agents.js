document.getElementById("add-input")?.addEventListener("click", () => {
  const blank = document.getElementById("input-row");
  const total = document.getElementById("id_inputs-TOTAL_FORMS");
  blank.insertAdjacentHTML("beforebegin", blank.innerHTML.replaceAll("__prefix__", total.value++));
  blank.previousElementSibling.querySelector("input").focus();
});

document.addEventListener("keydown", (event) => {
  const sends = event.key === "Enter" && (event.ctrlKey || event.metaKey);
  if (sends && event.target.matches("[data-send]")) event.target.form.requestSubmit();
});
