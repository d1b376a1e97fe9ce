// The keys of the comparison page. templates/annotate/shortcuts.html lists them for annotators.
import { load, save } from "./storage.js";
import { choose as chooseLayout, layoutAction } from "./layout.js";
import { isTyping, keyOf, viewerAction } from "./viewer-keys.js";

const singleKeys = document.getElementById("single-keys");
singleKeys.checked = load("single-keys") ?? true;
singleKeys.addEventListener("change", () => save("single-keys", singleKeys.checked));

const HUSH_MS = 1000;
const keysPanel = document.getElementById("shortcuts");
let hushedUntil = 0;

// `task` is null where there is nothing to answer.
export function handleKey(event, viewer, task) {
  const isCharacter = event.key.length === 1 && !event.ctrlKey && !event.metaKey;
  if (task?.isCiting) {
    if (isCharacter) task.write(event.key);
    return event.preventDefault();
  }
  // Whoever types on after submitting is finishing a sentence, and not answering the next task.
  if (task?.answer.isLocked || event.timeStamp < hushedUntil) {
    if (isCharacter || event.key === "Backspace") hushedUntil = event.timeStamp + HUSH_MS;
    return;
  }
  const action = actionFor(event, viewer, task?.form);
  if (action) event.preventDefault();
  action?.();
}

function actionFor(event, viewer, form) {
  const [key, target] = [keyOf(event), event.target];
  const panel = document.querySelector("[popover]:popover-open");
  if (panel) return { "?": "shortcuts", g: "reference" }[key] === panel.id ? () => panel.hidePopover() : null;
  if (key === "escape") return void document.activeElement.blur();
  const skip = target.closest(".skip")?.querySelector("form");
  // No key answers a question that cannot be seen.
  const canAnswer = form && !document.fullscreenElement;
  if (key === "enter" && (event.ctrlKey || event.metaKey)) {
    return canAnswer ? () => event.repeat || (skip ?? form).requestSubmit() : null;
  }
  if (isTyping(event) || skip || !singleKeys.checked || !viewer.sides.length) return null;
  if (key === "?") return () => keysPanel.showPopover();
  // A held key may walk through steps, but must not answer one question after another.
  if (event.repeat) return viewerAction(event, viewer);
  const answering = canAnswer && answerAction(key, form);
  if (!answering) return layoutAction(key, event.shiftKey) || viewerAction(event, viewer);
  return form.offsetParent ? answering : () => chooseLayout("no-questions", false);
}

function answerAction(key, form) {
  if (form.querySelector(".last-answer:not([open])")) return null;
  const winner = [...form.querySelectorAll("[data-key]")].find((radio) => radio.dataset.key === key);
  if (winner) return () => choose(winner);
  if (/^[1-9]$/.test(key)) return () => answer(form, Number(key));
  if (key === "0" && form.querySelector("[value=na]")) return () => waive(form);
  if (key === "backspace") return () => focusQuestion(form, currentQuestion(form) - 1);
  if (key === "r") return () => form.elements.reason.focus();
}

function choose(radio) {
  radio.focus();
  radio.click();
}

const questions = (form) => [...form.querySelectorAll("[data-question]")];

const isAnswered = (question) => question.querySelector(":checked") || question.closest(".dimension:has([value=na]:checked)");

// The one with the focus, else the first without an answer, else one past the end.
function currentQuestion(form) {
  const all = questions(form);
  const tests = [(each) => each.contains(document.activeElement), (each) => !isAnswered(each)];
  return tests.map((test) => all.findIndex(test)).find((index) => index >= 0) ?? all.length;
}

function focusQuestion(form, index) {
  const question = questions(form)[Math.max(0, index)] ?? form.querySelector(".verdict");
  if (question) (question.querySelector(":checked") ?? question.querySelector("input")).focus();
}

function answer(form, number) {
  const index = currentQuestion(form);
  const radio = questions(form)[index]?.querySelectorAll("input")[number - 1];
  if (!radio) return;
  choose(radio);
  focusQuestion(form, index + 1);
}

function waive(form) {
  const dimension = questions(form)[currentQuestion(form)]?.closest(".dimension");
  if (!dimension) return;
  dimension.querySelector("[value=na]").click();
  focusQuestion(form, questions(form).findLastIndex((each) => dimension.contains(each)) + 1);
}
