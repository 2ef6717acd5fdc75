// Buttons and fields that a page marks with a data attribute.
"use strict";

(() => {
  async function copy(text) {
    if (navigator.clipboard) return navigator.clipboard.writeText(text);
    // A site on plain HTTP has no clipboard object.
    const field = Object.assign(document.createElement("textarea"), { value: text, className: "unseen" });
    document.body.append(field);
    field.select();
    document.execCommand("copy");
    field.remove();
  }

  document.addEventListener("click", async ({ target }) => {
    if (target.matches("[data-back]")) history.back();
    if (target.matches("[data-all]")) {
      for (const box of document.getElementsByName(target.dataset.all)) box.checked = target.checked;
    }
    if (target.matches("[data-copy]")) {
      target.textContent = await copy(target.dataset.copy).then(() => "Copied", () => "Not allowed");
      setTimeout(() => (target.textContent = "Copy"), 1500);
    }
  });

  document.addEventListener("submit", (event) => {
    const question = event.target.dataset.confirm;
    if (question && !confirm(question)) event.preventDefault();
  });

  // Another commit has other builds and toolchains.
  document.addEventListener("input", ({ target }) => {
    for (const field of target.dataset.resets ? document.getElementsByName(target.dataset.resets) : []) field.disabled = true;
  });
})();
