const collator = new Intl.Collator(undefined, { numeric: true });

function compare(first, second, numeric, sign) {
  if (!numeric) return sign * collator.compare(first.textContent, second.textContent);
  const [a, b] = [first, second].map((cell) => Number(cell.dataset.value));
  // Cells without a number come last in both directions.
  return isNaN(a) || isNaN(b) ? isNaN(a) - isNaN(b) : sign * (a - b);
}

function sortBy(head) {
  const body = head.closest("table").tBodies[0];
  const numeric = head.classList.contains("number");
  const order = head.getAttribute("aria-sort");
  const ascending = order ? order === "descending" : !numeric;
  for (const other of head.parentNode.cells) other.removeAttribute("aria-sort");
  head.setAttribute("aria-sort", ascending ? "ascending" : "descending");
  const cell = (row) => row.cells[head.cellIndex];
  const rows = [...body.rows].sort((a, b) => compare(cell(a), cell(b), numeric, ascending ? 1 : -1));
  for (const row of rows) body.append(row);
}

for (const head of document.querySelectorAll(".sortable th")) {
  // Chromium leaves a real button blank in the headings that it repeats on printed pages.
  const button = Object.assign(document.createElement("span"), { role: "button", tabIndex: 0 });
  button.append(...head.childNodes);
  head.append(button);
  head.addEventListener("click", () => sortBy(head));
  head.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    sortBy(head);
  });
}
