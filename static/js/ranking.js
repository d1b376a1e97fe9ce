// The ranking page: when the last answer is changed, move the newer of its two candidates to fit.
const LEADS = { a: 1, b: -1 };

export function followLastAnswer(form) {
  const places = [...form.querySelectorAll("#ranking input")];
  const [a, b] = ["a", "b"].map((side) => places.find((input) => input.dataset.shownAs === side));
  // Before the draft is saved, which listens on the form.
  form.querySelector(".verdict").addEventListener("input", ({ target }) => {
    const lead = LEADS[target.value] ?? 0;
    if (Math.sign(b.value - a.value) === lead) return;
    const [newer, older, shift] = a.name > b.name ? [a, b, -lead] : [b, a, lead];
    const exact = places.map((input) => (input === newer ? Number(older.value) + shift / 2 : Number(input.value)));
    const distinct = [...new Set(exact)].sort((one, other) => one - other);
    places.forEach((input, index) => (input.value = distinct.indexOf(exact[index]) + 1));
  });
}
