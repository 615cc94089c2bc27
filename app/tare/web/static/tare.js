// Small behaviours that any page can ask for with a data attribute.
document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm ?? event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

document.addEventListener("click", (event) => {
  const button = event.target.closest("button");
  if (!button) return;
  if ("back" in button.dataset) history.back();
  if ("print" in button.dataset) print();
  if (button.dataset.copy) {
    document.getElementById(button.dataset.copy).select();
    // The clipboard API needs HTTPS, which a workshop's own network may lack.
    if (document.execCommand("copy")) button.textContent = "Copied";
  }
});
