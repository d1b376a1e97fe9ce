// The picture above a run's steps: its video or screenshots, the click marks, and zoom.
const SVG = "http://www.w3.org/2000/svg";
const UNPLACED = "This step has no place in the recording. Press Play to watch it all.";
const NOTES = {
  loading: "Loading…",
  absent: "There is no screenshot of this step.",
  failed: "This did not load. Choose the step again to retry.",
};

// A step's points are fractions of the screen, or pixels of its screenshot. Those off the screen are left out.
function fractions(points, [width, height] = [0, 0]) {
  const scaled = points.map(([x, y]) => (x <= 1 && y <= 1 ? [x, y] : [x / width, y / height]));
  return scaled.filter(([x, y]) => x <= 1 && y <= 1);
}

export class Stage extends EventTarget {
  constructor(element, run) {
    super();
    this.element = element;
    this.run = run;
    this.video = element.querySelector("video");
    this.image = element.querySelector("img");
    this.picture = element.querySelector(".picture");
    this.marks = element.querySelector(".marks");
    this.note = element.querySelector(".stage-note");
    this.poster = this.image?.getAttribute("src") ?? this.video?.getAttribute("poster");
    this.showsVideo = Boolean(this.video);
    if (this.video) this.video.controls = false; // they would cover the foot of a paused screen
    for (const name of ["load", "error"]) this.image?.addEventListener(name, () => this.settle());
    for (const name of ["loadedmetadata", "seeking", "seeked", "error"]) {
      this.video?.addEventListener(name, () => this.settle());
    }
    element.addEventListener("pointermove", (event) => this.zoomed && this.panTo(event));
  }

  // Works out `state`: ready, loading, failed, or absent where a step has no picture.
  settle() {
    const { video, image } = this;
    if (this.showsVideo) {
      this.state = video.error ? "failed" : video.seeking || !video.readyState ? "loading" : "ready";
    } else if (this.screen === undefined) {
      this.state = "absent";
    } else {
      // A browser goes on showing the last picture until the next has come.
      if (image.complete) this.loaded = image.naturalWidth ? this.screen : undefined;
      this.state = this.loaded === this.screen ? "ready" : image.complete ? "failed" : "loading";
    }
    this.element.dataset.state = this.state;
    this.note.hidden = this.state === "ready";
    this.note.textContent = this.state === "absent" && this.isUnplaced ? UNPLACED : (NOTES[this.state] ?? "");
    this.dispatchEvent(new Event("settle"));
  }

  get zoomed() {
    return this.element.classList.contains("zoomed");
  }

  // The screen that the agent saw before a step or, failing that, the one after it.
  screenOf(index) {
    const step = this.run.steps[index];
    const choices = step ? [step.before, step.after] : [this.run.last];
    return choices.find((screen) => screen in this.run.screens);
  }

  address(screen, light) {
    if (light && screen === this.run.poster) return this.poster;
    return `${this.run.url}${screen}/${light ? "light" : "full"}`;
  }

  // Says what is on show, for the caption.
  show(index) {
    const step = this.run.steps[index];
    this.screen = this.screenOf(index);
    this.isUnplaced = Boolean(this.video) && step?.time === null;
    if (this.video) this.video.hidden = !this.showsVideo;
    if (this.image) this.image.hidden = this.showsVideo || this.screen === undefined;
    const caption = this.showsVideo ? this.showVideo(step) : this.showScreen(step, index);
    this.settle();
    return caption;
  }

  showVideo(step) {
    if (this.video.error) this.video.load();
    const size = this.run.video.size;
    const screen = this.run.screens[this.screen] ?? Object.values(this.run.screens)[0];
    // A video of another shape than the screenshots shows another part of the screen.
    const fits = !screen || Math.abs((screen[0] * size[1]) / (screen[1] * size[0]) - 1) < 0.02;
    this.mark(step?.time == null || !fits ? [] : fractions(step.points, screen), size);
    return "";
  }

  showScreen(step, index) {
    const { screen } = this;
    const sawIt = screen !== undefined && step?.before === screen;
    this.mark(sawIt ? fractions(step.points, this.run.screens[screen]) : [], this.run.screens[screen]);
    if (screen === undefined) return "";
    const light = !this.zoomed && !document.fullscreenElement;
    this.image.src = this.address(screen, light);
    this.image.alt = step ? `The agent’s screen at step ${index + 1}` : "The screen at the end";
    for (const near of (step ? [index + 1, index + 2] : [0]).map((each) => this.screenOf(each))) {
      if (near !== undefined) new Image().src = this.address(near, light);
    }
    return step ? (sawIt ? "before" : "after") : "the last screen";
  }

  // `places` are in fractions of the picture.
  mark(places, size) {
    this.marks.replaceChildren();
    this.focus = null;
    if (!places.length || !size) return;
    const [width, height] = size;
    const points = places.map(([x, y]) => [x * width, y * height].map((each) => Number(each.toFixed(1))));
    this.marks.setAttribute("viewBox", `0 0 ${width} ${height}`);
    const draw = (name, attributes) => {
      const shape = this.marks.appendChild(document.createElementNS(SVG, name));
      for (const [key, value] of Object.entries(attributes)) shape.setAttribute(key, value);
    };
    if (points.length > 1) draw("polyline", { points: points.join(" "), "stroke-dasharray": "2 6" });
    for (const [cx, cy] of points) {
      for (const name of ["halo", "ring"]) draw("circle", { cx, cy, r: width / 55, class: name });
    }
    this.focus = `${(100 * points[0][0]) / width}% ${(100 * points[0][1]) / height}%`;
    if (this.zoomed) this.picture.style.transformOrigin = this.focus;
  }

  zoom(event) {
    this.element.classList.toggle("zoomed");
    if (event) this.panTo(event);
    else this.picture.style.transformOrigin = this.focus ?? "center";
  }

  panTo({ clientX, clientY }) {
    const box = this.element.getBoundingClientRect();
    this.picture.style.transformOrigin = `${clientX - box.left}px ${clientY - box.top}px`;
  }
}
