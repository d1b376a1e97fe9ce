// One page's answer, from the first click to the server's receipt.
//
//   editing   Each change is saved as the draft. Nothing else writes it, so an idle tab cannot.
//   sending   What was submitted is in the outbox, and is sent until it is settled. The form is locked.
//   watching  Another tab is sending. This one is locked too, and takes over if that one goes quiet.
//   closed    The next page has come.
import { tell } from "./banner.js";
import { followScores, isComplete } from "./guide.js";
import * as outbox from "./outbox.js";
import { load, onChange, save } from "./storage.js";

const LONGEST_WAIT_MS = 15_000;
const TAKE_OVER_MS = 5000;
const UNKNOWN = "This browser is no longer known to the study. Open your study link again to send this.";
const TOO_LARGE = "The server turned this down as too large. Please shorten it.";

export class Answer {
  state = "editing";

  constructor(form, { beforeSubmit, onReceipt }) {
    this.form = form;
    this.address = form.getAttribute("action"); // empty in a preview
    this.forms = [form, document.getElementById("skip")];
    this.onReceipt = onReceipt;
    this.listening = new AbortController();
    for (const each of this.forms) {
      each.addEventListener("submit", (event) => {
        event.preventDefault();
        if (each.noValidate && !isComplete(each)) return;
        beforeSubmit();
        if (this.address) this.submit(each, event.submitter);
      });
    }
    form.addEventListener("input", followScores);
    if (!this.address) return;
    form.addEventListener("input", () => this.saveDraft());
    addEventListener("online", () => this.state === "sending" && this.send(), { signal: this.listening.signal });
    onChange((key) => this.hearOtherTab(key), this.listening.signal);
    this.fill(load(`draft:${this.address}`)?.answers);
    if (this.kept) this.start(this.kept);
  }

  get isLocked() {
    return this.state !== "editing";
  }

  get kept() {
    return outbox.waiting().find((parcel) => outbox.addressOf(parcel) === this.address);
  }

  fill(values) {
    for (const [name, value] of values ?? []) {
      const field = this.form.elements[name];
      if (field && field.type !== "hidden" && field.value !== value) field.value = value;
    }
  }

  saveDraft() {
    if (!this.address || this.isLocked) return;
    save(`draft:${this.address}`, { answers: [...new FormData(this.form)], at: Date.now() });
  }

  submit(form, submitter) {
    if (this.isLocked) return;
    if (this.kept) return this.watch(this.kept);
    const parcel = { url: form.getAttribute("action"), body: [...new FormData(form, submitter)] };
    this.saveDraft();
    tell("earlier", "");
    this.start(parcel, outbox.keep(parcel));
  }

  start(parcel, isKept = true) {
    this.enter("sending", parcel);
    this.isKept = isKept;
    this.failures = 0;
    this.send();
  }

  watch(parcel) {
    this.enter("watching", parcel);
    tell("answer", "This was submitted in another tab, and is being sent.");
    this.timer = setTimeout(() => this.start(parcel), TAKE_OVER_MS);
  }

  async send() {
    if (this.isInFlight) return;
    clearTimeout(this.timer);
    this.isInFlight = true;
    const { receipt, isRefused, html, status } = await outbox.deliver(this.parcel);
    this.isInFlight = false;
    if (this.state !== "sending") return;
    if (receipt) return this.onReceipt(html);
    if (isRefused) {
      this.enter("editing");
      document.getElementById("problems").innerHTML = html;
      if (!html) tell("answer", TOO_LARGE);
      return;
    }
    const what = this.parcel.url === this.address ? "answer" : "skip";
    const promise = this.isKept ? `Your ${what} is kept on this device` : "Please keep this page open";
    tell("answer", status === 404 ? UNKNOWN : `The server cannot be reached. ${promise}, and we will keep trying.`);
    this.timer = setTimeout(() => this.send(), Math.min(1000 * 2 ** this.failures++, LONGEST_WAIT_MS));
  }

  hearOtherTab(key) {
    if (this.state === "sending") return; // it gets a receipt of its own
    if (key === `receipt:${this.address}`) {
      this.enter("editing");
      const done = load(key)?.receipt === "SKIPPED" ? "skipped" : "answered";
      tell("answer", `You have ${done} this in another tab. Reload this page to go on.`);
    } else if (key.startsWith(`outbox:${this.address}`)) {
      if (this.kept) this.watch(this.kept);
      else if (this.state === "watching") this.enter("editing");
    } else if (key === `draft:${this.address}` && !this.isLocked) {
      this.fill(load(key)?.answers);
    }
  }

  enter(state, parcel = null) {
    clearTimeout(this.timer);
    if (!this.isLocked) this.focused = document.activeElement;
    this.state = state;
    this.parcel = parcel;
    tell("answer", "");
    for (const form of this.forms) {
      for (const field of form.elements) field.disabled = this.isLocked;
      form.classList.toggle("sending", this.isLocked);
    }
    if (parcel) {
      this.fill(parcel.body);
      // What was said of the last answer, or of the last try, is not about this one.
      document.querySelector("[data-notice]")?.remove();
      for (const id of ["problems", "announcer"]) document.getElementById(id).replaceChildren();
    }
    if (!this.isLocked) this.focused.focus({ preventScroll: true });
  }

  close() {
    this.listening.abort();
    this.enter("closed");
  }
}
