// How the judging page uses its room. Each choice is a class on the root, so it outlives a page's swap.
import { load, save } from "./storage.js";

const KEYS = { s: "whole-task", h: "only-differences", ",": "wide-a", ".": "wide-b", q: "no-questions", l: "long-lines" };
const OPPOSITES = [["whole-task", "no-task"], ["wide-a", "wide-b"]];
const REMEMBERED = ["whole-task", "no-task", "only-differences", "no-questions", "long-lines"];
const { classList } = document.documentElement;
const buttonFor = (choice) => document.querySelector(`[data-layout=${choice}]`);

export function choose(choice, isOn = !classList.contains(choice)) {
  if (isOn) classList.remove(...(OPPOSITES.find((pair) => pair.includes(choice)) ?? []));
  classList.toggle(choice, isOn);
  save("layout", REMEMBERED.filter((each) => classList.contains(each)));
  showChoices();
}

function showChoices() {
  for (const button of document.querySelectorAll("[data-layout]")) {
    button.setAttribute("aria-pressed", classList.contains(button.dataset.layout));
  }
}

export function layoutAction(key, isShifted) {
  const reference = document.getElementById("reference");
  if (key === "g" && reference) return () => reference.showPopover();
  const choice = key === "s" && isShifted ? "no-task" : KEYS[key];
  if (choice && buttonFor(choice)) return () => choose(choice);
}

// A new pair always starts with both of its sides in view.
export function arrange({ sides }) {
  classList.remove("wide-a", "wide-b");
  showChoices();
  if (sides.length !== 2) return;
  markShared(sides, paragraphsOf);
  markShared(sides, hunksOf);
  for (const { element, outline, player } of sides) {
    for (const step of outline?.items.slice(0, element.dataset.sharedSteps ?? 0) ?? []) step.classList.add("shared");
    for (const fold of element.querySelectorAll(".fold:not(:has(.step:not(.shared)))")) fold.classList.add("shared");
    // A step that is gone to must be seen.
    player?.addEventListener("step", () => outline.current.closest(".shared") && choose("only-differences", false));
  }
  buttonFor("only-differences").hidden = !document.querySelector(".side .shared");
}

// `partsOf` gives a side's parts, each as the text to compare and its elements.
function markShared(sides, partsOf) {
  const [own, others] = sides.map(({ result }) => (result ? partsOf(result) : []));
  const texts = others.map(([text]) => text);
  let from = 0; // in the same order only, since a plan's order matters
  for (const [text, elements] of own) {
    const at = texts.indexOf(text, from);
    if (at < 0) continue;
    from = at + 1;
    for (const element of [...elements, ...others[at][1]]) element.classList.add("shared");
  }
}

function paragraphsOf(result) {
  const blocks = result.querySelectorAll(".answer > .prose > :not(ul, ol), .answer > .prose > :is(ul, ol) > li");
  return [...blocks].map((block) => [block.innerHTML, [block]]);
}

function hunksOf(result) {
  const hunks = [];
  for (const line of result.querySelectorAll(".patch > :not(.header)")) {
    const starts = line.matches(".hunk, :first-child, .header + *");
    if (starts) hunks.push([line.closest(".file").dataset.path, []]);
    if (!line.matches(".hunk")) hunks.at(-1)[0] += `\n${line.textContent}`; // line numbers may have moved
    hunks.at(-1)[1].push(line);
  }
  return hunks;
}

classList.add(...REMEMBERED.filter((each) => load("layout")?.includes?.(each)));
document.addEventListener("click", ({ target }) => target.dataset?.layout && choose(target.dataset.layout));
document.addEventListener("found", ({ detail }) => {
  if (detail.matches(".shared, :has(.shared)")) choose("only-differences", false);
  if (!detail.closest(".side").offsetParent) choose(`wide-${detail.closest(".side").dataset.side}`, true);
});
