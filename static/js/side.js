// One candidate on the page. Its place is kept under its token, and so follows it from one letter to the other.
import { Outline, scrollWithin } from "./outline.js";
import { Player } from "./player.js";
import { load, save } from "./storage.js";

const LINES = ".patch > :is(ins, del, [data-line], .same)";
// What the page asks people to read: the result as it opens, and the outline's lines. What is folded is not.
const TO_READ = `.answer > .prose, .file > summary, .file[open] .patch > :not(.header),
  .steps > .speech, .steps > :is(.step, .fold):not(.speech) > details > summary`;

export class Side {
  line = null; // of a patch, chosen for citing

  constructor(element, settings) {
    this.element = element;
    this.letter = element.dataset.side;
    this.token = element.dataset.token;
    this.result = element.querySelector(".outcome, .plan");
    this.toRead = [...element.querySelectorAll(TO_READ)];
    this.outline = element.querySelector(".steps") && new Outline(element);
    this.player = this.outline && new Player(element, this.outline, settings);
    this.listen();
    if (this.token) this.keepPlace();
  }

  listen() {
    this.element.addEventListener("click", ({ target }) => {
      const action = target.closest("[data-do]")?.dataset.do;
      if (action === "cite") this.cite();
      else if (action) this.player[action]();
      else if (target.matches(".strip > *")) this.player.go(Number(target.dataset.index));
      else if (target.closest(LINES)) this.choose(target.closest(LINES));
    });
    this.player?.addEventListener("step", () => this.choose(null));
    if (!this.result?.querySelector(".patch")) return;
    this.result.tabIndex = 0; // its lines are chosen with the arrow keys
    this.result.addEventListener("keydown", (event) => {
      const direction = { ArrowDown: 1, ArrowUp: -1 }[event.key];
      if (direction && this.chooseNext(direction)) event.preventDefault();
    });
  }

  choose(line) {
    this.line?.removeAttribute("aria-current");
    this.line = line;
    line?.setAttribute("aria-current", "true");
  }

  chooseNext(direction) {
    const lines = [...this.result.querySelectorAll(`.file[open] ${LINES}`)];
    const top = Math.max(0, this.result.getBoundingClientRect().top);
    const at = lines.indexOf(this.line);
    const next = at < 0 ? lines.find((line) => line.getBoundingClientRect().top > top) : lines[at + direction];
    if (next) this.choose(next);
    next?.scrollIntoView({ block: "nearest" });
    return next;
  }

  // Brings a file, a line or the answer into view.
  showInResult(part, above = 0) {
    this.outline?.show("result");
    const file = part.closest(".file");
    if (file) file.open = true;
    if (this.result.scrollHeight > this.result.clientHeight) scrollWithin(this.result, part, above);
    else if (!this.outline) part.scrollIntoView({ block: "nearest" });
  }

  fileAt(path) {
    return [...this.element.querySelectorAll(".file")].find((file) => file.dataset.path === path);
  }

  focus() {
    (this.outline?.pane ?? this.result).focus();
  }

  cite() {
    if (!this.element.querySelector("[data-do=cite]")) return;
    const detail = `[${this.letter.toUpperCase()} ${this.citation}]`;
    this.element.dispatchEvent(new CustomEvent("cite", { bubbles: true, detail }));
  }

  // Shows the place that a citation names.
  goTo(place) {
    const [, step] = place.match(/^step (\d+)$/) ?? [];
    const [, minutes, seconds] = place.match(/^at (\d+):(\d\d)$/) ?? [];
    const file = [...this.element.querySelectorAll(".file")].find(({ dataset }) =>
      [":", " ", ","].some((next) => `${place} `.startsWith((dataset.path || "patch") + next)),
    );
    if (file) {
      const kind = place.endsWith(", removed") ? "del" : ":not(del)";
      const line = file.querySelector(`${kind}[data-line="${place.match(/:(\d+)(, removed)?$/)?.[1]}"]`);
      this.showInResult(line ?? file);
      this.choose(line);
    } else if (this.player && place !== "result") {
      this.outline.show("steps");
      if (!minutes) this.player.go(step ? Math.min(step - 1, this.player.end) : this.player.end);
      else if (this.player.video) this.player.video.currentTime = 60 * minutes + Number(seconds);
    } else if (this.result) this.showInResult(this.result);
  }

  get citation() {
    const { line, outline } = this;
    if (line?.offsetParent) {
      const place = [line.closest(".file").dataset.path || "patch", line.dataset.line].filter(Boolean).join(":");
      const quoted = line.dataset.line ? "" : ` “${line.textContent.slice(1, 60).trim()}”`;
      return `${place}${quoted}${line.matches("del") ? ", removed" : ""}`;
    }
    return outline && outline.pane === outline.list ? this.player.citation : "result";
  }

  // Written only when it is used, so that an idle tab never moves it.
  keepPlace() {
    const { outline, player, result } = this;
    if (!outline) return;
    const key = `place:${this.token}`;
    const place = load(key);
    if (place) {
      if (place.index !== null) player.go(place.index);
      outline.show(place.view);
      const row = outline.list.children[place.row];
      if (row && !player.stage) scrollWithin(outline.list, row);
      if (result) result.scrollTop = place.resultTop;
    }
    let resultTop = place?.resultTop ?? 0;
    let row = place?.row ?? 0;
    const write = () => {
      const { list } = outline;
      if (result?.offsetParent) resultTop = result.scrollTop;
      const isInView = (each) => each.offsetTop + each.offsetHeight > list.scrollTop + 1;
      if (list.offsetParent) row = [...list.children].findIndex(isInView);
      const index = outline.isUnvisited ? null : player.index;
      save(key, { view: outline.view, index, row, resultTop, at: Date.now() });
    };
    this.element.addEventListener("scroll", write, { capture: true, passive: true });
    outline.addEventListener("view", write);
    player.addEventListener("step", () => outline.isUnvisited || write());
  }
}
