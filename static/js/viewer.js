// The candidates on a page, and the toolbar that drives them together.
import { Search } from "./search.js";
import { Side } from "./side.js";
import { load, save } from "./storage.js";
import { loadTextsInView } from "./texts.js";

const FOLDED = "details:not([open], .written), details:is(.reasoning, .raw):not([open])";

export class Viewer {
  constructor(root) {
    this.settings = { speed: 1, skipIdle: true, ...load("playback") };
    this.sides = [...root.querySelectorAll("[data-side]")].map((element) => new Side(element, this.settings));
    this.runs = this.sides.filter((side) => side.player);
    this.players = this.runs.map((side) => side.player);
    this.observers = this.sides.map((side) => loadTextsInView(side.element));
    for (const side of this.sides) this.linkFiles(side);
    for (const side of this.sides) {
      for (const name of ["pointerdown", "focusin", "found"]) side.element.addEventListener(name, () => (this.used = side));
    }
    this.toolbar = root.querySelector(".toolbar");
    if (this.toolbar) this.connect(this.toolbar);
  }

  connect(toolbar) {
    this.search = new Search(toolbar.querySelector(".search"), this.runs);
    const speed = toolbar.querySelector("[data-speed]");
    const skipIdle = toolbar.querySelector("[data-skip-idle]");
    if (speed) speed.value = this.settings.speed;
    if (skipIdle) skipIdle.checked = this.settings.skipIdle;
    const changeSettings = () => {
      this.settings.speed = Number(speed.value);
      if (skipIdle) this.settings.skipIdle = skipIdle.checked;
      save("playback", this.settings);
      for (const { video } of this.players) if (video) video.playbackRate = this.settings.speed;
    };
    for (const field of [speed, skipIdle]) field?.addEventListener("change", changeSettings);
    toolbar.addEventListener("click", ({ target }) => target.dataset.both && this.drive(target.dataset.both));
    toolbar.querySelector("[data-unfold]").addEventListener("click", () => this.unfold());
    const label = () => (this.players.some((player) => player.playing) ? "Pause both" : "Play both");
    for (const player of this.players) {
      player.addEventListener("playing", () => toolbar.querySelector("[data-both=toggle]")?.replaceChildren(label()));
    }
  }

  // A file that is chosen in one side's list opens in every side that changed it.
  linkFiles(side) {
    for (const link of side.element.querySelectorAll(".files a")) {
      const others = this.sides.filter((other) => other !== side && other.fileAt(link.dataset.path));
      if (others.length) link.querySelector(".counts").before(sharedBadge());
      link.addEventListener("click", (event) => {
        event.preventDefault();
        for (const other of others) other.showInResult(other.fileAt(link.dataset.path));
        side.showInResult(side.element.querySelector(link.hash));
      });
    }
  }

  drive(action, sides = this.runs) {
    const players = sides.map((side) => side.player);
    if (action === "toggle") action = players.some((player) => player.playing) ? "pause" : "play";
    for (const player of players) player[action]();
  }

  switchView(sides) {
    const view = sides.some(({ outline }) => outline.pane !== outline.list) ? "steps" : "result";
    for (const { outline } of sides) outline.show(view);
  }

  // A second time, it puts every fold back as it was.
  unfold() {
    const folded = this.unfolded ?? this.sides.flatMap(({ element }) => [...element.querySelectorAll(FOLDED)]);
    const isUnfolding = !this.unfolded;
    this.unfolded = isUnfolding ? folded : null;
    for (const details of folded) details.open = isUnfolding;
    for (const { element, outline } of this.runs) {
      // If nothing changed in the result, show where it did.
      if (isUnfolding && !folded.some((details) => outline.pane.contains(details))) outline.show("steps");
      element.classList.toggle("unfolded", isUnfolding);
      outline.unfolded = [];
    }
    this.toolbar.querySelector("[data-unfold]").setAttribute("aria-pressed", isUnfolding);
  }

  // The side that is in full screen or has the focus, or else all of them.
  get inFocus() {
    const focused = document.fullscreenElement ?? document.activeElement;
    const own = this.sides.filter((side) => side.element.contains(focused));
    return own.length ? own : this.sides;
  }

  // The one to cite from: whichever was last clicked, focused or searched in.
  get citable() {
    return this.used ?? this.sides[0];
  }

  close() {
    for (const player of this.players) player.pause();
    for (const observer of this.observers) observer.disconnect();
  }
}

function sharedBadge() {
  return Object.assign(document.createElement("span"), { className: "badge", textContent: "in both" });
}
