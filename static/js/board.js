// A published site's tabs, search and sorting. It is a classic script, so that it also runs from disk.
{
  const panels = [...document.querySelectorAll("[data-panel]")];
  const tabs = [...document.querySelectorAll("[data-tabs] a")];

  // Each tab leads to the board that keeps the other choice, of step limit or of category.
  function showPanel() {
    const named = panels.find((panel) => `#${panel.id}` === location.hash);
    const chosen = named ?? panels.find((panel) => !panel.hidden);
    for (const panel of panels) panel.hidden = panel !== chosen;
    for (const tab of tabs) {
      const place = { ...chosen.dataset, ...tab.dataset };
      const target = panels.find(({ dataset }) => dataset.limit === place.limit && dataset.category === place.category);
      if (target) tab.href = `#${target.id}`;
      tab.ariaCurrent = target === chosen ? "true" : null;
    }
    if (named) document.getElementById("boards").scrollIntoView();
  }
  if (panels.length) {
    addEventListener("hashchange", showPanel);
    showPanel();
  }

  document.querySelector("[data-search]")?.addEventListener("input", ({ target }) => {
    for (const row of document.querySelectorAll("[data-sortable] tbody tr")) {
      const name = row.querySelector("th");
      row.hidden = !`${name.title} ${name.textContent}`.toLowerCase().includes(target.value.trim().toLowerCase());
    }
  });

  // A number where the cell starts with one, and its words otherwise. Empty cells come last.
  function keyOf(cell) {
    const text = cell.textContent.trim();
    const number = cell.matches("td") ? parseFloat(text.replace(/[$,]/g, "")) : text;
    return Number.isNaN(number) ? null : number;
  }

  function sortBy(heading) {
    const table = heading.closest("table");
    const direction = heading.ariaSort === "ascending" ? -1 : 1;
    for (const each of heading.parentElement.children) each.ariaSort = null;
    heading.ariaSort = direction > 0 ? "ascending" : "descending";
    const rows = [...table.tBodies[0].rows].map((row) => [keyOf(row.cells[heading.cellIndex]), row]);
    rows.sort(([one], [other]) => {
      if (one === null || other === null) return (one === null) - (other === null);
      return direction * (one.localeCompare ? one.localeCompare(other, "en", { numeric: true }) : one - other);
    });
    table.tBodies[0].append(...rows.map(([, row]) => row));
  }

  for (const heading of document.querySelectorAll("[data-sortable] thead th:not(.plot)")) {
    const button = Object.assign(document.createElement("button"), { className: "link sort" });
    button.append(...heading.childNodes);
    button.addEventListener("click", () => sortBy(heading));
    heading.append(button);
  }
}
