"use strict";
// Only a page of rows is in the document at a time, and values enter it as text alone.
const PAGE = 100;

function add(parent, tag, text = "") {
  const child = parent.appendChild(document.createElement(tag));
  child.textContent = text;
  return child;
}

// Each location has a table of its own.
for (const data of document.querySelectorAll("script[data-tag]")) {
  const part = (name) => document.getElementById(name + data.dataset.tag);
  const rows = JSON.parse(data.textContent);
  const table = part("candidates");
  const headers = [...table.tHead.rows[0].cells];
  const filter = part("filter");
  const more = part("more");
  let limit = PAGE;

  for (const row of rows) {
    row.text = [...row.cells, ...row.evidence.map((pair) => pair[1])].join(" ").toLowerCase();
  }

  const draw = () => {
    const words = filter.value.toLowerCase().split(/\s+/);
    const matching = rows.filter((row) => words.every((word) => row.text.includes(word)));
    const body = document.createElement("tbody");
    for (const row of matching.slice(0, limit)) {
      const line = add(body, "tr");
      const details = add(add(line, "td"), "details");
      add(details, "summary", row.cells[0]);
      const evidence = add(details, "dl");
      for (const [label, value] of row.evidence) {
        add(evidence, "dt", label);
        add(evidence, "dd", value);
      }
      row.cells.slice(1).forEach((value, index) => {
        add(line, "td", value).className = `word ${headers[index + 1].className}`;
      });
    }
    table.tBodies[0].replaceWith(body);
    more.hidden = matching.length <= limit;
    part("count").textContent =
      `${matching.length.toLocaleString("en")} of ${rows.length.toLocaleString("en")}`;
  };

  headers.forEach((header, column) => {
    header.firstElementChild.addEventListener("click", () => {
      const before = header.getAttribute("aria-sort");
      const descending = before ? before === "ascending" : header.classList.contains("figure");
      headers.forEach((each) => each.removeAttribute("aria-sort"));
      header.setAttribute("aria-sort", descending ? "descending" : "ascending");
      rows.sort(({ keys: a }, { keys: b }) => {
        const order = (a[column] > b[column]) - (a[column] < b[column]);
        return descending ? -order : order;
      });
      draw();
    });
  });
  filter.addEventListener("input", () => {
    limit = PAGE;
    draw();
  });
  more.addEventListener("click", () => {
    limit += PAGE;
    draw();
  });
  draw();
}
