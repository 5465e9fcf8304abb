document.getElementById("copy").addEventListener("click", async ({ target }) => {
  const value = document.getElementById("shown-once");
  getSelection().selectAllChildren(value);
  // Browsers offer the clipboard only over HTTPS and on localhost.
  await navigator.clipboard?.writeText(value.textContent);
  target.textContent = navigator.clipboard ? "Copied" : "Selected: press Ctrl+C";
});
