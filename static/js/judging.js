// The annotator's page: set each task up as it arrives, and keep its lease.
import "./buttons.js";
import { Answer } from "./answer.js";
import { Attention } from "./attention.js";
import { showQuestions } from "./guide.js";
import { followQuestions } from "./labelling.js";
import { arrange } from "./layout.js";
import { flush } from "./outbox.js";
import { keepQuiz } from "./quiz.js";
import { followLastAnswer } from "./ranking.js";
import { handleKey } from "./shortcuts.js";
import { forgetOlderThan, load } from "./storage.js";
import { Viewer } from "./viewer.js";

const RENEW_EVERY_MS = 40_000;
const KEEP_MS = 14 * 24 * 3600 * 1000;
const page = document.getElementById("page");
let viewer = null;
let task = null;
let usedAt = Date.now();

class OpenTask {
  isCiting = false;

  constructor(form) {
    this.form = form;
    this.attention = new Attention(form, viewer.sides);
    this.answer = new Answer(form, { beforeSubmit: () => this.attention.tick(), onReceipt: showNext });
    if (form.querySelector("[data-step]")) followQuestions(form, viewer.players[0]);
    if (form.querySelector("#ranking")) followLastAnswer(form);
    if (form.querySelector(".guide")) showQuestions(form);
  }

  renew() {
    const playing = viewer.players.some((player) => player.playing);
    const inUse = !document.hidden && (playing || Date.now() - usedAt < 3 * RENEW_EVERY_MS);
    const address = this.form.dataset.renew || `${this.answer.address}renew`;
    if (this.answer.address && inUse) fetch(address, { method: "POST" }).catch(() => {});
  }

  write(text) {
    const { reason } = this.form.elements;
    reason.setRangeText(text, reason.selectionStart, reason.selectionEnd, "end");
    this.answer.saveDraft();
  }

  async cite(place) {
    if (this.answer.isLocked) return;
    const { reason } = this.form.elements;
    reason.closest("details")?.setAttribute("open", "");
    this.write(`${/\S$/.test(reason.value.slice(0, reason.selectionStart)) ? " " : ""}${place} `);
    // The reason cannot take the focus from behind a full screen.
    if (document.fullscreenElement) {
      this.isCiting = true;
      await document.exitFullscreen().catch(() => {});
      this.isCiting = false;
    }
    reason.focus();
  }

  close() {
    this.attention.stop();
    this.answer.close();
  }
}

const sendLeftovers = () => flush(() => task?.answer.address);

function open() {
  const form = document.getElementById("judgment");
  viewer = new Viewer(page);
  arrange(viewer);
  task = form && new OpenTask(form);
  const lapsed = document.getElementById("lapsed");
  if (lapsed) lapsed.hidden = !load(`draft:${lapsed.dataset.address}`) || Boolean(load(`outbox:${lapsed.dataset.address}`));
  keepQuiz(document.getElementById("quiz"));
  sendLeftovers();
}

function showNext(html) {
  task.close();
  viewer.close();
  page.innerHTML = html;
  // A reload must not lead back to the pair that was finished late, or changed.
  const own = page.querySelector("form[action$=finish]")?.getAttribute("action").replace(/finish$/, "");
  if (own && location.pathname.includes("/pair/")) history.replaceState(null, "", own);
  htmx.process(page);
  scrollTo(0, 0);
  arrive();
}

function arrive() {
  open();
  (document.getElementById("feedback") ?? page.querySelector("h1"))?.focus();
  const news = ["[data-notice]", "[data-count]"].map((part) => page.querySelector(part)?.textContent);
  document.getElementById("announcer").textContent = news.filter(Boolean).join(" ");
}

page.addEventListener("htmx:afterSwap", ({ target }) => target === page && arrive());
page.addEventListener("cite", ({ detail }) => task?.cite(detail));
document.addEventListener("keydown", (event) => handleKey(event, viewer, task));
for (const name of ["keydown", "pointermove", "pointerdown", "scroll"]) {
  addEventListener(name, () => (usedAt = Date.now()), { capture: true, passive: true });
}
addEventListener("pagehide", () => task?.attention.tick());
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
addEventListener("online", sendLeftovers);
setInterval(() => task?.renew(), RENEW_EVERY_MS);

forgetOlderThan(KEEP_MS, "draft:", "outbox:", "receipt:", "place:", "seen:", "seconds:");
open();
