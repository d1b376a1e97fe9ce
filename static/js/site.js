// The researcher's pages: a refresh never undoes what the reader is doing.
import "./buttons.js";

const live = () => document.getElementById("live");
let unfolded = [];
let scrolled = [];

function isBusy() {
  const typing = live().contains(document.activeElement) && document.activeElement.matches("input, select, textarea");
  return document.hidden || typing || live().dataset.edited || !getSelection().isCollapsed;
}

document.addEventListener("input", (event) => {
  if (live()?.contains(event.target)) live().dataset.edited = "yes";
});

document.addEventListener("htmx:beforeRequest", (event) => {
  if (event.target === live() && isBusy()) event.preventDefault();
});

document.addEventListener("htmx:beforeSwap", (event) => {
  if (event.target !== live()) return;
  // A redirect means that the session has ended.
  if (new URL(event.detail.xhr.responseURL).pathname !== location.pathname) location.reload();
  if (isBusy()) event.detail.shouldSwap = false;
  unfolded = [...live().querySelectorAll("details[open][id]")].map((each) => each.id);
  scrolled = [...live().querySelectorAll(".scroll")].map((each) => each.scrollLeft);
});

document.addEventListener("htmx:afterSwap", () => {
  for (const id of unfolded) document.getElementById(id)?.setAttribute("open", "");
  live()?.querySelectorAll(".scroll").forEach((each, index) => (each.scrollLeft = scrolled[index] ?? 0));
});

// The server handles a member's form once. This also spares the forms that come before signing in.
document.addEventListener("submit", (event) => {
  const { target, submitter, timeStamp } = event;
  if (target.method === "post" && timeStamp - target.dataset.sentAt < 1000) return event.preventDefault();
  target.dataset.sentAt = timeStamp;
  if (target.dataset.busy && submitter) submitter.textContent = target.dataset.busy;
});

for (const here of document.querySelectorAll(".sections [aria-current=true], .tabs [aria-current=page]")) {
  here.parentElement.scrollLeft = here.offsetLeft - 80;
}
