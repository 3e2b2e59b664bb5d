// Sorting, filtering, narrow screens, printing, and details for screens without a pointer. The page
// reads well without it.
"use strict";
const collator = new Intl.Collator("en", { numeric: true });

function sortBy(heading) {
  const body = heading.closest("table").tBodies[0];
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of heading.parentNode.cells) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const keyed = Array.from(body.rows, (row) => {
    const text = row.cells[heading.cellIndex].textContent;
    return { row, text, number: parseFloat(text) };
  });
  const byNumber = (a, b) => isNaN(a.number) - isNaN(b.number) || sign * (a.number - b.number);
  const byText = (a, b) => sign * collator.compare(a.text, b.text);
  keyed.sort(heading.className === "n" ? byNumber : byText);
  body.replaceChildren();
  for (const { row } of keyed) body.append(row);
}

for (const heading of document.querySelectorAll("th")) {
  heading.tabIndex = 0;
  heading.onclick = () => sortBy(heading);
  heading.onkeydown = (event) => event.key === "Enter" && sortBy(heading);
}

for (const box of document.querySelectorAll(".table.long")) {
  const filter = document.createElement("input");
  filter.type = "search";
  filter.placeholder = filter.ariaLabel = "Show the rows with these words";
  filter.oninput = () => {
    const words = filter.value.toLowerCase().split(/\s+/);
    for (const row of Array.from(box.querySelector("tbody").rows)) {
      const text = Array.from(row.cells, (cell) => cell.textContent).join(" ").toLowerCase();
      row.hidden = !words.every((word) => text.includes(word));
    }
  };
  box.before(filter);
}

const labels = document.head.appendChild(document.createElement("style")).sheet;
function stackIfTooWide(box) {
  box.classList.remove("stacked");
  if (box.scrollWidth <= box.clientWidth) return;
  for (const { cellIndex, textContent } of box.querySelectorAll("th")) {
    const name = `--heading-${cellIndex}`;
    box.style.setProperty(name, JSON.stringify(textContent));
    if (cellIndex < labels.cssRules.length) continue;
    labels.insertRule(`@media screen { .stacked td:nth-child(${cellIndex + 1})::before { content: var(${name}); } }`);
  }
  box.classList.add("stacked");
}

// Laying out a folded table would only make the page slow to open.
function fitTables() {
  for (const box of document.querySelectorAll(".table"))
    if (!box.closest("details:not([open])")) stackIfTooWide(box);
}
fitTables();
addEventListener("resize", fitTables);
document.addEventListener("toggle", fitTables, true);

let openedToPrint = [];
addEventListener("beforeprint", () => {
  openedToPrint = Array.from(document.querySelectorAll("details.prints:not([open])"));
  for (const fold of openedToPrint) fold.open = true;
});
addEventListener("afterprint", () => openedToPrint.forEach((fold) => (fold.open = false)));

const tip = document.body.appendChild(document.createElement("div"));
tip.id = "tip";
tip.hidden = true;
document.addEventListener("pointerover", (event) => {
  const details =
    event.target.closest("svg g")?.querySelector(":scope > title")?.textContent ??
    event.target.closest("figure [title]")?.title;
  tip.hidden = !details;
  if (details) tip.textContent = details;
});
