// A researcher's pages have the annotator's viewer, and its keys.
import { isTyping, viewerAction } from "./viewer-keys.js";
import { load } from "./storage.js";
import { Viewer } from "./viewer.js";

const viewer = new Viewer(document);

document.addEventListener("keydown", (event) => {
  if (isTyping(event) || load("single-keys") === false) return;
  const action = viewerAction(event, viewer);
  if (action) event.preventDefault();
  action?.();
});

document.addEventListener("click", (event) => {
  const { cites, place } = event.target.closest("[data-cites]")?.dataset ?? {};
  viewer.sides.find((side) => side.letter === cites)?.goTo(place);
});
