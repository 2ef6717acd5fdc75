// While something on the page is pending, fetch the page again and show what has changed.
"use strict";

(() => {
  const main = () => document.querySelector("main");
  // The token in a form differs with each request.
  const content = (element) => element.innerHTML.replace(/name="csrfmiddlewaretoken" value="\w+"/g, "");
  let shown = content(main());

  // Nobody loses what they typed or selected, and an approval's commit never changes under the pointer.
  function isInUse() {
    const isEdited = (field) => field.value !== field.defaultValue || field.checked !== field.defaultChecked;
    const fields = [...main().querySelectorAll("input, textarea")].filter((it) => it.type !== "checkbox" || it.checked);
    const isTyping = document.activeElement.matches("input, select, textarea");
    return isTyping || fields.some(isEdited) || !getSelection().isCollapsed || main().querySelector("[data-holds-page]");
  }

  function replace(fresh) {
    const focusable = (root) => [...root.querySelectorAll("a, button, summary, [tabindex]")];
    const focus = focusable(main()).indexOf(document.activeElement);
    for (const details of main().querySelectorAll("details[id][open]")) fresh.querySelector(`#${CSS.escape(details.id)}`)?.setAttribute("open", "");
    main().replaceWith(fresh);
    focusable(fresh)[focus]?.focus({ preventScroll: true });
  }

  // Charts are drawn once, so only the notices are replaced, until nothing is pending.
  function update(fresh) {
    if (!fresh.querySelector("[data-pending]")) return location.reload();
    const notices = fresh.querySelectorAll(".notice[data-pending]");
    main().querySelectorAll(".notice[data-pending]").forEach((notice, n) => notices[n] && notice.replaceWith(notices[n]));
  }

  async function refresh() {
    if (!document.querySelector("[data-pending]")) return;
    try {
      const response = document.hidden || isInUse() ? null : await fetch(location.href);
      const fresh = response?.ok && new DOMParser().parseFromString(await response.text(), "text/html").querySelector("main");
      if (fresh && content(fresh) !== shown && !isInUse()) {
        shown = content(fresh);
        (main().querySelector("[data-has-charts]") ? update : replace)(fresh);
      }
    } catch {
      // The server is restarting.
    }
    setTimeout(refresh, 2000);
  }

  setTimeout(refresh, 2000);
})();
