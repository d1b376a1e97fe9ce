// How long a task was in view, and how much of each side. Nothing counts while the tab is hidden.
import { Reading, Watching } from "./seen.js";
import { load, save } from "./storage.js";

const TICK_MS = 250;

export class Attention {
  constructor(form, sides) {
    this.form = form;
    const address = form.getAttribute("action");
    this.key = address && `seconds:${address}`;
    this.seconds = (this.key && load(this.key)?.seconds) || 0;
    this.tracks = sides.map((side) => {
      const seen = new Set(side.token && load(`seen:${side.token}`)?.marks);
      return { side, seen, saved: seen.size, measure: new (side.player?.stage ? Watching : Reading)(side, seen) };
    });
    this.tickedAt = performance.now();
    this.timer = setInterval(() => this.tick(), TICK_MS);
  }

  stop() {
    clearInterval(this.timer);
    for (const { measure } of this.tracks) measure.stop?.();
  }

  tick() {
    const now = performance.now();
    if (!document.hidden) {
      // A long gap is a sleeping laptop or a throttled tab.
      this.addSeconds(Math.min(now - this.tickedAt, 2000) / 1000);
      for (const { measure } of this.tracks) measure.look();
    }
    this.tickedAt = now;
    this.form.elements.seconds.value = this.seconds.toFixed(1);
    for (const track of this.tracks) {
      this.keep(track);
      this.show(track);
    }
  }

  // Here and in `keep`, what another tab has counted is added to, and never written over.
  addSeconds(seconds) {
    this.seconds = Math.max(this.seconds, (this.key && load(this.key)?.seconds) || 0) + seconds;
    if (this.key) save(this.key, { seconds: this.seconds, at: Date.now() });
  }

  keep(track) {
    const { side, seen } = track;
    if (!side.token || seen.size === track.saved) return;
    for (const mark of load(`seen:${side.token}`)?.marks ?? []) seen.add(mark);
    save(`seen:${side.token}`, { marks: [...seen], at: Date.now() });
    track.saved = seen.size;
  }

  show({ side, measure }) {
    const { elements, dataset } = this.form;
    const share = Math.min(1, measure.share);
    elements[`${side.letter}_seen`].value = share.toFixed(3);
    const percent = Math.round(100 * share);
    const short = percent < Number(dataset.minimumSeen);
    const label = side.element.querySelector("[data-seen]");
    const text = `${percent}% seen${short ? `, ${dataset.minimumSeen}% needed` : ""}`;
    if (label.textContent !== text) label.textContent = text;
    label.classList.toggle("short", short);
    for (const problem of short ? [] : document.querySelectorAll("#problems p")) {
      if (!problem.textContent.includes(`% of ${side.letter.toUpperCase()}.`)) continue;
      (problem.parentElement.children.length > 1 ? problem : problem.parentElement).remove();
    }
  }
}
