// Links to a place in a run: #a-step-3, or #failure for the first error or difference of the run in question.
import "./browse.js";

const sideOf = (letter) => document.querySelector(`[data-side="${letter}"]`);
const stepsOf = (side) => [...(side?.querySelectorAll(".step, .end") ?? [])];

function show(letter, number) {
  // The viewer follows citations, so this is one.
  const citation = document.body.appendChild(document.createElement("span"));
  Object.assign(citation.dataset, { cites: letter, place: `step ${number}` });
  citation.click();
  citation.remove();
  document.querySelector(".toolbar")?.scrollIntoView();
  if (sideOf(letter)?.getBoundingClientRect().top > innerHeight / 2) sideOf(letter).scrollIntoView();
}

function follow() {
  const [, letter, number] = location.hash.match(/^#([ab])-step-([1-9]\d*)$/) ?? [];
  if (letter) show(letter, number);
  if (location.hash !== "#failure") return;
  const own = document.querySelector("[data-in-question]")?.dataset.inQuestion ?? "a";
  for (const each of [own === "a" ? "b" : "a", own]) {
    const steps = stepsOf(sideOf(each));
    const error = each === own ? steps.findIndex((step) => step.matches(".error")) : -1;
    const difference = steps.findIndex((step) => step.querySelector(".difference"));
    if (Math.max(error, difference) >= 0) show(each, 1 + (error < 0 ? difference : error));
  }
}

async function copyLink(button, side) {
  const at = stepsOf(side).findIndex((step) => step.matches("[aria-current=step]"));
  history.replaceState(null, "", `#${side.dataset.side}-step-${Math.max(at, 0) + 1}`);
  try {
    await navigator.clipboard.writeText(location.href);
    button.textContent = "Copied";
  } catch {
    button.textContent = "Copy it from the address bar";
  }
  setTimeout(() => (button.textContent = "Link to this step"), 3000);
}

for (const side of document.querySelectorAll("[data-side]:has(.step)")) {
  const button = side.querySelector("header").appendChild(document.createElement("button"));
  Object.assign(button, { type: "button", textContent: "Link to this step", onclick: () => copyLink(button, side) });
}
addEventListener("hashchange", follow);
follow();
