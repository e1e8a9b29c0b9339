// Conveniences only: every page works without this script.
"use strict";

for (const button of document.querySelectorAll("[data-copy]")) {
  button.hidden = !navigator.clipboard;
  button.addEventListener("click", async () => {
    await navigator.clipboard.writeText(document.getElementById(button.dataset.copy).textContent);
    button.textContent = "Copied";
  });
}

// A form's token is new in every answer, which is no reason to redraw.
const contentOf = (element) => element?.outerHTML.replace(/name="form_token" value="[^"]*"/g, "");

// Redraws a running job or a moving delivery until it ends. Each look is a billed request, so they slow down.
async function follow() {
  let shown = contentOf(document.querySelector("#live[data-refresh]"));
  for (let wait = 700; document.querySelector("#live[data-refresh]"); wait = Math.min(wait * 1.2, 10000)) {
    await new Promise((resolve) => setTimeout(resolve, wait));
    if (document.hidden) continue;
    const html = await fetch(location.pathname).then((response) => response.text()).catch(() => null);
    if (html === null) continue;
    const fresh = new DOMParser().parseFromString(html, "text/html").getElementById("live");
    if (!fresh) return;
    if (contentOf(fresh) === shown) continue;
    shown = contentOf(fresh);
    const focused = document.activeElement.id;
    document.getElementById("live").replaceWith(fresh);
    if (focused) document.getElementById(focused)?.focus();
  }
}
follow();
