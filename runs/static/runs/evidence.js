// The results ticked as evidence. They live in this browser tab, so they survive paging, filtering and reading a result.
(() => {
  const form = document.getElementById("evidence");
  const key = `evidence ${form.dataset.run}`;
  const boxes = [...document.querySelectorAll("input[form=evidence]")];
  let ticked;

  function show() {
    for (const box of boxes) box.checked = ticked.has(box.value);
    form.querySelector("[data-count]").textContent = `${ticked.size} ticked`;
    sessionStorage.setItem(key, [...ticked].join(","));
  }

  function restore() {
    ticked = new Set(sessionStorage.getItem(key)?.split(",").filter(Boolean));
    show();
  }

  for (const box of boxes) {
    box.addEventListener("change", () => {
      box.checked ? ticked.add(box.value) : ticked.delete(box.value);
      show();
    });
  }
  form.addEventListener("formdata", ({ formData }) => {
    formData.delete("result");
    for (const id of ticked) formData.append("result", id);
    sessionStorage.removeItem(key);
  });
  addEventListener("pageshow", ({ persisted }) => persisted && restore());
  restore();
})();
