// Sorting, filtering and paging of a report's tables, and the values of its charts on hover.
// Text from the data only ever becomes textContent.
const PAGE_ROWS = 50;
const FEW_ROWS = 10;
const MOODS = new Map([
  ...["ok", "pass", "faster", "mended"].map((word) => [word, "good"]),
  ...["wrong", "error", "FAIL", "slower", "broken", "missing"].map((word) => [word, "bad"]),
]);
const collator = new Intl.Collator("en", { numeric: true });

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// In a column of numbers, a filter such as ">100" or "64" compares. Any other is looked for.
function filterOf(words, numeric) {
  const [, sign = "=", digits] = /^([<>]=?|=)?\s*(-?[\d.]+(?:e-?\d+)?)%?$/.exec(words) ?? [];
  if (!numeric || digits === undefined) {
    return words.startsWith("=")
      ? (cell) => cell.toLowerCase() === words.slice(1)
      : (cell) => cell.toLowerCase().includes(words);
  }
  return (cell) => sign.includes("<=>"[Math.sign(Number.parseFloat(cell) - Number(digits)) + 1]);
}

// Cells without a number come last in either direction.
function sorted(rows, column, numeric, direction) {
  const keyed = rows.map((row) => [numeric ? Number.parseFloat(row[column]) : row[column], row]);
  const order = numeric ? (a, b) => a - b : collator.compare;
  keyed.sort(([a], [b]) => Number.isNaN(a) - Number.isNaN(b) || direction * order(a, b) || 0);
  return keyed.map(([, row]) => row);
}

function enliven(box) {
  const table = box.querySelector("table");
  const headings = [...table.tHead.rows[0].cells];
  const numeric = headings.map((heading) => heading.classList.contains("number"));
  const judged = headings.map((heading) => ["status", "verdict"].includes(heading.textContent));
  let rows = JSON.parse(box.querySelector("script").textContent);
  let shown = rows;
  let first = 0;

  const input = (ariaLabel, more) => element("input", { ariaLabel, oninput: filter, ...more });
  const search = input("Filter all columns", {
    type: "search",
    placeholder: "Filter by words, or under a heading: bf16, =f16, >100",
  });
  const filters = headings.map((heading) => input(`Filter ${heading.textContent}`, { size: 1 }));
  const turn = (words, by) => element("button", { onclick: () => show(first + by) }, words);
  const [back, forth] = [turn("Previous", -PAGE_ROWS), turn("Next", PAGE_ROWS)];
  const count = element("span", { className: "count", ariaLive: "polite" });

  function cellOf(words, column) {
    const mood = judged[column] && MOODS.get(words);
    const className = mood || (numeric[column] ? "number" : words.length > 48 ? "long" : "");
    return element("td", { className }, words);
  }

  function show(from, most = PAGE_ROWS) {
    first = from;
    const page = shown.slice(first, first + most);
    table.tBodies[0].replaceChildren(...page.map((row) => element("tr", {}, ...row.map(cellOf))));
    const range = page.length < shown.length ? `${first + 1} to ${first + page.length} of ` : "";
    const others = shown.length < rows.length ? `, filtered from ${rows.length}` : "";
    count.textContent = `${range}${shown.length} row${shown.length === 1 ? "" : "s"}${others}`;
    back.disabled = first === 0;
    forth.disabled = first + page.length === shown.length;
    back.hidden = forth.hidden = page.length === shown.length;
  }

  function filter() {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const tests = filters
      .map((each, column) => [each.value.trim().toLowerCase(), column])
      .filter(([wanted]) => wanted)
      .map(([wanted, column]) => [filterOf(wanted, numeric[column]), column]);
    shown = rows.filter((row) => {
      const line = words.length ? row.join(" ").toLowerCase() : "";
      return words.every((w) => line.includes(w)) && tests.every(([test, at]) => test(row[at]));
    });
    show(0);
  }

  headings.forEach((heading, column) => {
    const onclick = () => {
      const falling = heading.ariaSort === "ascending";
      for (const other of headings) other.ariaSort = null;
      heading.ariaSort = falling ? "descending" : "ascending";
      rows = sorted(rows, column, numeric[column], falling ? -1 : 1);
      filter();
    };
    heading.replaceChildren(element("button", { className: "sort", onclick }, heading.textContent));
  });
  if (rows.length > FEW_ROWS) {
    box.prepend(element("div", { className: "tools" }, search, count, back, forth));
    const cells = filters.map((each) => element("td", {}, each));
    table.tHead.append(element("tr", { className: "filters" }, ...cells));
  }
  addEventListener("beforeprint", () => show(0, 20 * PAGE_ROWS));
  addEventListener("afterprint", () => show(0));
  show(0);
}

// A mark's title is its tooltip in a plain SVG. Here it moves into one that comes at once.
function showTips() {
  const tip = element("div", { className: "tip", hidden: true });
  document.body.append(tip);
  addEventListener("pointermove", ({ target, clientX, clientY }) => {
    const mark = target.closest?.(".mark");
    tip.hidden = !mark;
    if (!mark) return;
    mark.dataset.tip ??= mark.textContent;
    mark.replaceChildren();
    tip.textContent = mark.dataset.tip;
    tip.style.left = "0";
    const room = document.documentElement.clientWidth - tip.offsetWidth - 8;
    const above = clientY + tip.offsetHeight + 24 > innerHeight;
    tip.style.left = `${Math.max(0, Math.min(clientX + 14, room))}px`;
    tip.style.top = `${above ? clientY - tip.offsetHeight - 12 : clientY + 16}px`;
  });
}

document.querySelectorAll(".table").forEach(enliven);
showTips();
