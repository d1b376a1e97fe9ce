// Guides an annotator through the rubric: what each line asks, and what is still unanswered.
import { choose } from "./layout.js";

const WIDE = matchMedia("(min-width: 1100px)"); // below it, each line shows its own question
const MISSED = ".dimension, .verdict";

// The panel above the rubric has the question of the line that was last pointed at or given the focus.
export function showQuestions(form) {
  const panel = form.querySelector(".guide .anchors");
  let current = null;
  let pointer = "";

  function show({ target }) {
    const dimension = target.closest(".dimension");
    if (!dimension || dimension === current || !WIDE.matches) return;
    current?.classList.remove("current");
    current = dimension;
    current.classList.add("current");
    panel.replaceChildren(...current.querySelector(".anchors").cloneNode(true).childNodes);
  }

  form.addEventListener("focusin", show);
  form.addEventListener("pointermove", (event) => {
    // Browsers also report a pointer at rest when the page moves under it.
    const place = `${event.clientX},${event.clientY}`;
    if (place !== pointer) show(event);
    pointer = place;
  });
}

export function followScores({ target }) {
  const line = target.closest(MISSED);
  if (!line) return;
  const waived = line.querySelector("[value=na]");
  if (target === waived) for (const radio of line.querySelectorAll(".scale input")) radio.checked = false;
  else if (waived) waived.checked = false;
  if (line.matches(".missed") && !firstInvalid(line)) {
    line.classList.remove("missed");
    if (!line.form.querySelector(".missed")) document.querySelector("#problems [data-missed]")?.remove();
  }
}

function firstInvalid(part) {
  return [...part.querySelectorAll("input:invalid, textarea:invalid")].find(
    (field) => !field.closest(".dimension")?.querySelector("[value=na]:checked"),
  );
}

// Marks and names whatever has no answer yet, and goes to the first.
export function isComplete(form) {
  const field = firstInvalid(form);
  if (!field) return true;
  choose("no-questions", false);
  field.closest("details")?.setAttribute("open", "");
  const lines = [...form.querySelectorAll(MISSED)].filter((line) => line.classList.toggle("missed", !!firstInvalid(line)));
  if (!lines.length) return field.reportValidity();
  const names = lines.map((line) => (line.matches(".verdict") ? "which is better overall" : line.firstElementChild.textContent));
  const note = Object.assign(document.createElement("p"), { className: "note error" });
  note.dataset.missed = "";
  note.textContent = `Please answer for: ${names.join(", ")}.`;
  document.getElementById("problems").replaceChildren(note);
  field.focus();
  return false;
}
