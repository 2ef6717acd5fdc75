// Buttons and fields that a page marks with a data attribute.
"use strict";

(() => {
  async function copy(text) {
    if (navigator.clipboard) return navigator.clipboard.writeText(text);
    // A site on plain HTTP has no clipboard object, and a text field would drop carriage returns.
    document.addEventListener("copy", (event) => put(event, text), { once: true });
    if (!document.execCommand("copy")) throw new Error("The browser refused.");
  }

  function put(event, text) {
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
  }

  // A patch applies only whole, and a selection would lose the ends of its lines.
  document.addEventListener("copy", (event) => {
    const selection = getSelection();
    const holds = (block) => block.contains(selection.anchorNode) || selection.containsNode(block.firstChild, true);
    const blocks = selection.isCollapsed ? [] : [...document.querySelectorAll("[data-whole]")].filter(holds);
    const whole = blocks.find((block) => selection.toString().trim().length <= block.textContent.length);
    if (whole) put(event, whole.textContent);
  });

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

})();
