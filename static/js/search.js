// Search in every run on the page. The server looks through the long outputs, which are not in it.
import { scrollWithin } from "./outline.js";
import { loadText } from "./texts.js";

const PAUSE_MS = 350;
const SHORTEST_UNASKED = 3;
const MOST_HIGHLIGHTS = 500;
const TEXT = ".line, .prose, .title, pre";

const indexOf = (link) => Number(link.href.split("/").pop());

export class Search {
  wanted = "";
  hits = []; // each has its side, its element and, if it is a step, its index

  constructor(element, sides) {
    this.element = element;
    this.sides = sides;
    this.field = element.querySelector("input");
    this.field.addEventListener("input", () => {
      clearTimeout(this.timer);
      const { length } = this.field.value;
      if (!length || length >= SHORTEST_UNASKED) this.timer = setTimeout(() => this.find(), length && PAUSE_MS);
    });
    this.field.addEventListener("keydown", (event) => {
      if (event.key === "Enter" && !event.ctrlKey && !event.metaKey) this.move(event.shiftKey ? -1 : 1);
      if (event.key === "Escape") this.clear();
    });
    element.addEventListener("click", ({ target }) => target.dataset.find && this.move(Number(target.dataset.find)));
  }

  clear() {
    this.field.value = "";
    this.find();
  }

  find() {
    clearTimeout(this.timer);
    const wanted = this.field.value.toLowerCase();
    if (wanted !== this.wanted || this.isPartial) {
      this.wanted = wanted;
      this.finding = this.collect(wanted);
    }
    return this.finding;
  }

  async collect(wanted) {
    this.at = null;
    this.isPartial = false;
    CSS.highlights?.delete("found");
    this.say(wanted && "Searching…");
    const inLongTexts = await Promise.all(this.sides.map((side) => (wanted ? askServer(side, wanted) : [])));
    if (wanted !== this.wanted) return;
    this.isPartial = inLongTexts.includes(null);
    this.inLongTexts = new Map(this.sides.map((side, position) => [side, new Set(inLongTexts[position])]));
    this.hits = wanted ? this.sides.flatMap((side) => this.hitsIn(side)) : [];
    for (const side of this.sides) {
      const own = this.hits.filter((hit) => hit.side === side && hit.index !== undefined);
      side.outline.strip?.markFound(own.map(({ index }) => index));
    }
    this.report();
  }

  hitsIn(side) {
    const holds = (element) => element.textContent.toLowerCase().includes(this.wanted);
    const inResult = [...(side.result?.querySelectorAll(".file .path, .patch > :not(.header), .answer") ?? [])];
    const steps = side.outline.items.map((element, index) => ({ side, element, index }));
    return [
      ...inResult.filter(holds).map((element) => ({ side, element })),
      ...steps.filter((hit) => [...hit.element.querySelectorAll(TEXT)].some(holds) || this.linksOf(hit).length),
    ];
  }

  linksOf({ side, element }) {
    return [...element.querySelectorAll(".more")].filter((link) => this.inLongTexts.get(side).has(indexOf(link)));
  }

  async move(direction) {
    if (this.field.value.toLowerCase() !== this.wanted || !this.hits.length) await this.find();
    else await this.finding;
    const { length } = this.hits;
    if (!length) return;
    this.at = this.at === null ? (direction > 0 ? 0 : length - 1) : (this.at + direction + length) % length;
    const hit = this.hits[this.at];
    const { side, element, index } = hit;
    this.report();
    side.element.dispatchEvent(new CustomEvent("found", { bubbles: true, detail: element }));
    if (index === undefined) {
      side.showInResult(element, 60);
      side.choose(element.matches(".patch > *") ? element : null);
    } else {
      side.player.go(index);
      await Promise.all(this.linksOf(hit).map(loadText));
    }
    if (hit === this.hits[this.at]) this.highlight(hit);
  }

  highlight({ side, element, index }) {
    const ranges = rangesOf(this.wanted, element);
    if (window.Highlight) CSS.highlights.set("found", new Highlight(...ranges));
    const parentOf = (range) => range.startContainer.parentElement;
    const first = ranges.find((range) => !parentOf(range).closest("summary"));
    if (!first || index === undefined) return;
    parentOf(first).closest("details").open = true;
    for (const pane of [parentOf(first).closest(".long"), side.outline.list]) {
      const isBelow = pane && first.getBoundingClientRect().bottom > pane.getBoundingClientRect().bottom;
      if (isBelow) scrollWithin(pane, first, pane.clientHeight / 2);
    }
  }

  report() {
    const counts = this.sides.map((side) => {
      const own = this.hits.filter((hit) => hit.side === side);
      const at = own.indexOf(this.hits[this.at]) + 1;
      const name = this.sides.length > 1 ? `${side.letter.toUpperCase()}: ` : "";
      return `${name}${at ? `${at} of ` : ""}${own.length || "none"}`;
    });
    if (this.isPartial) counts.push("long outputs could not be searched");
    this.say(this.wanted && counts.join(" · "));
    for (const button of this.element.querySelectorAll("button")) button.hidden = !this.hits.length;
  }

  say(text) {
    this.element.querySelector("output").textContent = text;
  }
}

// The indexes of a side's long texts that hold it, or null if the server did not say.
async function askServer({ element }, wanted) {
  if (!element.querySelector(".more")) return [];
  try {
    return (await (await fetch(`${element.dataset.texts}?${new URLSearchParams({ q: wanted })}`)).json()).texts;
  } catch {
    return null;
  }
}

// A match may run over several text nodes, as in a line with syntax colours.
function rangesOf(wanted, element) {
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  const nodes = [];
  let text = "";
  while (walker.nextNode()) {
    nodes.push([walker.currentNode, text.length]);
    text += walker.currentNode.data.replaceAll("İ", "i").toLowerCase(); // İ alone would grow
  }
  const ranges = [];
  for (let at = text.indexOf(wanted); at >= 0 && ranges.length < MOST_HIGHLIGHTS; at = text.indexOf(wanted, at + 1)) {
    const end = at + wanted.length;
    const [first, firstStart] = nodes.findLast(([, start]) => start <= at);
    const [last, lastStart] = nodes.findLast(([, start]) => start < end);
    const range = new Range();
    range.setStart(first, at - firstStart);
    range.setEnd(last, end - lastStart);
    ranges.push(range);
  }
  return ranges;
}
