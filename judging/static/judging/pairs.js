document.addEventListener("click", (event) => {
  const pairs = event.target.closest(".pairs");
  if (event.target.matches("[data-add-pair]")) {
    const blank = pairs.querySelector("template");
    blank.before(blank.content.cloneNode(true));
    blank.previousElementSibling.querySelector("input").focus();
  } else if (event.target.matches("[data-remove-pair]")) {
    event.target.closest(".pair").remove();
    pairs.querySelector("[data-add-pair]").focus();
  }
});
