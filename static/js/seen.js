// The share of a side that was seen. Each measure adds marks to a set, which outlives the page.
const CHARACTERS_TO_A_LINE = 100;
const VIDEO_PARTS = 100;

export class Reading {
  inView = new Set();

  constructor(side, seen) {
    this.seen = seen;
    this.parts = new Map(side.toRead.map((element, position) => [element, { position, lines: linesOf(element) }]));
    this.total = [...this.parts.values()].reduce((sum, { lines }) => sum + lines, 0);
    this.observer = new IntersectionObserver((entries) => {
      for (const { target, isIntersecting } of entries) this.inView[isIntersecting ? "add" : "delete"](target);
    });
    for (const element of this.parts.keys()) this.observer.observe(element);
  }

  look() {
    // What is folded as the same on both sides has no bearing on which is better.
    for (const [element, { position, lines }] of document.querySelector(".only-differences") ? this.parts : []) {
      if (element.closest(".shared")) for (let line = 0; line < lines; line++) this.seen.add(`${position}.${line}`);
    }
    for (const element of this.inView) {
      const { position, lines } = this.parts.get(element);
      const [first, last] = visiblePart(element) ?? [0, 0];
      for (let line = Math.floor(first * lines); line < last * lines; line++) this.seen.add(`${position}.${line}`);
    }
  }

  get share() {
    return this.total ? this.seen.size / this.total : 1;
  }

  stop() {
    this.observer.disconnect();
  }
}

// A run with a screen is seen by the steps that its stage has shown, or by the video that has played.
export class Watching {
  constructor({ player }, seen) {
    this.player = player;
    this.seen = seen;
    player.stage.addEventListener("settle", () => document.hidden || this.look());
  }

  look() {
    const { player, seen } = this;
    if (!visiblePart(player.stage.element)) return;
    if (player.showsStep) seen.add(`s${player.index}`);
    if (!player.video?.played.length) return;
    const { played } = player.video;
    const ranges = Array.from({ length: played.length }, (_, range) => [played.start(range), played.end(range)]);
    activeMoments(player).forEach((moment, part) => {
      if (ranges.some(([start, end]) => start <= moment && moment <= end)) seen.add(`v${part}`);
    });
  }

  get share() {
    const { end: steps, video } = this.player;
    const count = (kind) => [...this.seen].filter((mark) => mark[0] === kind).length;
    return steps || video ? Math.max(steps && count("s") / steps, count("v") / VIDEO_PARTS) : 1;
  }
}

// By its length and not its height, which changes with the window.
function linesOf(element) {
  const prose = element.matches(".prose") ? element : element.querySelector(".prose");
  return Math.ceil(prose?.textContent.length / CHARACTERS_TO_A_LINE) || 1;
}

// From where to where an element shows in its pane and the window, as shares of its height.
function visiblePart(element) {
  const { top, height } = element.getBoundingClientRect();
  const pane = element.closest(".steps, .outcome")?.getBoundingClientRect() ?? { top: 0, bottom: innerHeight };
  const from = Math.max(0, Math.max(0, pane.top) - top) / height;
  const to = Math.min(height, Math.min(innerHeight, pane.bottom) - top) / height;
  return to > from ? [from, to] : null;
}

// Spread evenly over the time in which the picture changes, so that skipping idle time costs nothing.
function activeMoments({ video, run }) {
  const active = run.video.activity.length ? run.video.activity : [[0, video.duration]];
  const gap = active.reduce((sum, [start, end]) => sum + end - start, 0) / VIDEO_PARTS;
  const moments = [];
  let ahead = gap / 2;
  for (const [start, end] of gap > 0 ? active : []) {
    for (; start + ahead < end; ahead += gap) moments.push(start + ahead);
    ahead -= end - start;
  }
  return moments;
}
