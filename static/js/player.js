// One run: its current step, and playback that keeps the stage and the list together.
import { Stage } from "./stage.js";

const SECONDS_PER_SCREEN = 1.5;
const IDLE_MARGIN = 0.5;
const SAME_MOMENT = 0.05;

const clock = (seconds) => `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;

// Some runners stamp their steps all at once. Such a time says nothing of where a step is in the video.
function forgetBulkTimes(steps) {
  const counts = new Map();
  for (const { time } of steps) counts.set(time, (counts.get(time) ?? 0) + 1);
  for (const step of steps) if (counts.get(step.time) > Math.max(2, steps.length / 2)) step.time = null;
}

export class Player extends EventTarget {
  waitingSeek = null;
  sought = null; // the time of the step that was chosen, for as long as the video stays there

  constructor(side, outline, settings) {
    super();
    this.side = side;
    this.outline = outline;
    this.settings = settings;
    this.end = outline.items.length - 1;
    this.run = side.dataset.stage ? JSON.parse(side.dataset.stage) : null;
    if (this.run) forgetBulkTimes(this.run.steps);
    this.stage = this.run && new Stage(side.querySelector(".stage"), this.run);
    this.video = this.stage?.video;
    this.prefersVideo = Boolean(this.video);
    // Until somebody moves, the run stands on its result, and the next step is the first.
    this.isAtResult = side.dataset.opens === "result" && Boolean(this.stage ?? side.querySelector(".outcome"));
    this.listen();
    if (this.video) this.listenToVideo();
    this.showOnStage(this.isAtResult && this.stage ? this.end : 0);
  }

  listen() {
    this.side.addEventListener("click", (event) => {
      const index = this.outline.items.indexOf(event.target.closest(".step, .end"));
      if (index >= 0) this.go(index, { isClick: true });
      else if (event.target === this.video && !this.stage.zoomed) this.toggle();
      else if (event.target.closest(".picture")) this.zoom(event);
    });
    this.outline.list.addEventListener("keydown", (event) => {
      const moves = { ArrowDown: this.index + 1, ArrowUp: this.index - 1, Home: 0, End: this.end };
      if (!this.stage || !(event.key in moves)) return;
      event.preventDefault();
      event.key === "ArrowDown" ? this.next() : this.go(moves[event.key]);
    });
    this.side.addEventListener("fullscreenchange", () => this.highlight(this.index));
  }

  listenToVideo() {
    const { video } = this;
    const scrubber = this.side.querySelector(".scrubber");
    scrubber.addEventListener("input", () => {
      this.prefersVideo = true;
      this.showVideo();
      if (video.duration) this.seek(scrubber.value * video.duration);
    });
    video.addEventListener("timeupdate", () => {
      if (this.waitingSeek === null) scrubber.value = video.currentTime / video.duration || 0;
      this.follow();
    });
    for (const name of ["timeupdate", "loadedmetadata"]) {
      video.addEventListener(name, () => {
        this.side.querySelector("[data-clock]").textContent = `${clock(video.currentTime)} / ${clock(video.duration || 0)}`;
      });
    }
    video.addEventListener("loadedmetadata", () => {
      if (this.stage.showsVideo && video.paused) this.showOnStage(this.index);
    });
    video.addEventListener("seeked", () => this.waitingSeek !== null && this.seek(this.waitingSeek));
    for (const name of ["play", "pause"]) video.addEventListener(name, () => this.announcePlaying());
  }

  get playing() {
    return this.stage?.showsVideo ? !this.video.paused : Boolean(this.timer);
  }

  // Whether the stage has the current step on show, or has said that there is nothing to show.
  get showsStep() {
    const time = this.run.steps[this.index]?.time;
    if (time === undefined || !["ready", "absent"].includes(this.stage.state)) return false;
    if (!this.stage.showsVideo) return true;
    const { currentTime, duration, seeking } = this.video;
    const isThere = time !== null && currentTime > Math.min(time, duration) - SAME_MOMENT;
    return isThere && !seeking && this.waitingSeek === null;
  }

  timeOf(index) {
    if (index < this.end) return this.run.steps[index].time;
    return (this.end || this.isAtResult ? this.video.duration : 0) || 0;
  }

  // One seek at a time: Chromium stalls for good on going back to a seek that it was told to give up.
  seek(time) {
    this.waitingSeek = this.video.seeking ? time : null;
    if (!this.video.seeking) this.video.currentTime = time;
  }

  go(wanted, options = {}) {
    const index = Math.max(0, Math.min(wanted, this.end));
    this.isAtResult = false;
    this.outline.reveal(index, options);
    this.showOnStage(index);
  }

  showOnStage(index) {
    if (this.video) {
      const hasLastScreen = this.isAtResult && this.stage.screenOf(index) !== undefined;
      const time = this.prefersVideo && !hasLastScreen ? this.timeOf(index) : null;
      if (time === null) this.video.pause();
      else if (this.video.readyState) this.seek((this.sought = Math.min(time, this.video.duration)));
      this.stage.showsVideo = time !== null;
    }
    this.highlight(index);
  }

  // From wherever the video is, with no step chosen.
  showVideo() {
    clearTimeout(this.timer);
    this.timer = this.sought = null;
    this.isAtResult = false;
    this.stage.showsVideo = true;
    this.highlight(this.index);
  }

  highlight(index) {
    this.index = index;
    this.outline.mark(index);
    const caption = [this.placeOf(index), this.stage?.show(index)];
    this.side.querySelector("[data-position]")?.replaceChildren(caption.filter(Boolean).join(", "));
    this.control("switchMode")?.replaceChildren(this.stage.showsVideo ? "Screens" : "Video");
    this.dispatchEvent(new Event("step"));
  }

  // A run that is being labelled numbers only the agent's actions.
  placeOf(index) {
    if (index === this.end) return this.end ? "End" : "";
    const { actions } = this.side.dataset;
    if (!actions) return `Step ${index + 1} of ${this.end}`;
    const number = this.outline.items[index].querySelector(".step-number").textContent;
    return number ? `Action ${number} of ${actions}` : "Not an action";
  }

  follow() {
    const { currentTime: now, duration } = this.video;
    if (!this.stage.showsVideo || this.waitingSeek !== null) return;
    // Several steps may share a time, and the one that was chosen stays chosen.
    if (this.sought !== null && Math.abs(now - this.sought) < SAME_MOMENT) return;
    this.sought = null;
    this.isAtResult = false;
    const timed = this.run.steps.findLastIndex((step) => step.time !== null && step.time <= now);
    const index = now > duration - SAME_MOMENT ? this.end : Math.max(0, timed);
    if (index !== this.index) {
      this.outline.reveal(index);
      this.highlight(index);
    }
    if (timed < 0 || now - this.timeOf(index) > 1.5) this.stage.mark([]);
    if (this.playing && this.settings.skipIdle) this.skipIdle(now);
  }

  skipIdle(now) {
    const moments = this.run.steps.filter((step) => step.time !== null).map(({ time }) => [time, time]);
    const spans = [...this.run.video.activity, ...moments].filter(([, end]) => end + IDLE_MARGIN > now);
    const next = Math.min(this.video.duration, ...spans.map(([start]) => start)) - IDLE_MARGIN;
    if (next > now + 1) this.seek(next);
  }

  play() {
    if (!this.stage) return;
    if (this.prefersVideo) {
      if (this.isAtResult || (this.end && this.index === this.end)) this.seek(0);
      this.showVideo();
      this.video.playbackRate = this.settings.speed;
      this.video.play().catch(() => {}); // a pause that comes first rejects this
      return;
    }
    if (this.index === this.end) this.go(0);
    const wait = () => {
      clearTimeout(this.timer);
      if (this.index === this.end) return this.pause();
      this.timer = setTimeout(advance, (1000 * SECONDS_PER_SCREEN) / this.settings.speed);
    };
    const advance = () => {
      if (this.stage.state !== "loading") this.go(this.index + 1);
      wait();
    };
    wait();
    this.announcePlaying();
  }

  pause() {
    this.video?.pause();
    clearTimeout(this.timer);
    this.timer = null;
    this.announcePlaying();
  }

  announcePlaying() {
    this.control("toggle")?.replaceChildren(this.playing ? "Pause" : "Play");
    this.dispatchEvent(new Event("playing"));
  }

  control(action) {
    return this.side.querySelector(`[data-do=${action}]`);
  }

  toggle() {
    this.playing ? this.pause() : this.play();
  }

  next() {
    const isBeforeFirst = this.isAtResult || (!this.stage && this.outline.isUnvisited);
    this.go(this.outline.neighbour(isBeforeFirst ? -1 : this.index, 1));
  }

  previous() {
    this.go(this.outline.neighbour(this.isAtResult ? this.end : this.index, -1));
  }

  // To the next step with one of these marks, going round at either end. From the result, to the first or last.
  jump(marks, direction) {
    const marked = this.outline.marked(marks);
    if (direction < 0) marked.reverse();
    const isAfresh = this.outline.isUnvisited || this.outline.pane !== this.outline.list;
    const ahead = isAfresh ? undefined : marked.find((index) => direction * (index - this.index) > 0);
    if (marked.length) this.go(ahead ?? marked[0]);
  }

  showDifference() {
    const index = this.outline.items.findIndex((item) => item.querySelector(".difference"));
    if (index >= 0) this.go(index);
  }

  switchMode() {
    this.pause();
    this.prefersVideo = !this.stage.showsVideo;
    if (this.prefersVideo && this.timeOf(this.index) === null) this.showVideo();
    else this.go(this.index);
  }

  zoom(event) {
    if (!this.stage) return;
    this.highlight(this.index);
    this.stage.zoom(event);
    this.control("zoom").setAttribute("aria-pressed", this.stage.zoomed);
    if (!this.stage.showsVideo) this.stage.show(this.index);
  }

  fullScreen() {
    if (document.fullscreenElement) document.exitFullscreen();
    else if (this.stage) this.side.requestFullscreen?.();
  }

  // A moment of a video that no step stands for is cited by its time.
  get citation() {
    const isUnplaced = this.stage?.showsVideo && (!this.end || this.timeOf(this.index) === null);
    if (!isUnplaced) return this.index < this.end ? `step ${this.index + 1}` : "end";
    return `at ${clock(this.video.currentTime)}`;
  }
}
