"use strict";
// On a screen only a page of rows is in the document. Values enter it as text alone.
const PAGE = 100;
const CHOICES = ["dataset", "owner", "stage"];
const FILTERS = [...CHOICES, "filter"];
const NUMBERS = [0, 1, 2].map(
  (places) =>
    new Intl.NumberFormat("en", { minimumFractionDigits: places, maximumFractionDigits: places }),
);
let printing = false;

function add(parent, tag, text = "") {
  const child = parent.appendChild(document.createElement(tag));
  child.textContent = text;
  return child;
}

function size(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
  const power = Math.max(0, units.findLastIndex((_, index) => bytes >= 1024 ** index));
  return bytes === null ? "" : `${NUMBERS[power && 1].format(bytes / 1024 ** power)} ${units[power]}`;
}

// _candidates.py packs the rows.
function unpack({ fields, figures, pieces, rows }) {
  const text = (places) => [places].flat().map((place) => pieces[place]).join("");
  return rows.map((values) => {
    const row = {};
    fields.forEach((name, at) => (row[name] = figures.includes(name) ? values[at] : text(values[at])));
    // Only what a row shows without being opened, so that one can see why it matches.
    row.shown = [row.table, row.owner, row.verdict, row.stage].join(" ").toLowerCase();
    return row;
  });
}

// With the headings of `unused scan --csv`, so that `unused keep --from` and `retire --from` read it.
function csv(rows, currency) {
  const amount = (cents) => (cents === null ? null : cents / 100);
  const columns = (row) => ({
    table: row.table, decision: "", verdict: row.verdict?.replace(" ", "_"), stage: row.stage,
    wave: row.wave, size_bytes: row.bytes, monthly_cost: amount(row.cost),
    storage_cost: amount(row.storage), compute_cost: amount(row.compute), currency,
    writer: row.writer, last_read: row.read, last_reader: row.reader, ignored_reads: row.ignored,
    reason: row.reason, owner: row.owner,
  });
  const cell = (value) => {
    if (typeof value !== "string") return value ?? "";
    const inert = /^([\t\r\n]|\s*[=+\-@＝＋－＠])/.test(value) ? `'${value}` : value;
    return `"${inert.replaceAll('"', '""')}"`;
  };
  const lines = [Object.keys(columns({})), ...rows.map((row) => Object.values(columns(row)))];
  // The mark makes Excel read it as UTF-8.
  return `\ufeff${lines.map((line) => `${line.map(cell).join(",")}\r\n`).join("")}`;
}

class CandidateList {
  constructor(script) {
    const data = JSON.parse(script.textContent);
    this.tag = script.dataset.tag;
    this.currency = data.currency;
    this.rows = unpack(data);
    this.limit = PAGE;
    this.opened = new Set();
    this.headers = [...this.part("candidates").tHead.rows[0].cells];
    for (const name of CHOICES) {
      const values = [...new Set(this.rows.map((row) => row[name]))].sort();
      this.part(name).append(...values.map((value) => new Option(value, value)));
    }
    for (const name of FILTERS) {
      this.part(name).addEventListener("input", () => {
        this.limit = PAGE;
        this.draw();
        remember(`#${address() || `unused${this.tag}`}`);
      });
    }
    for (const header of this.headers) {
      header.firstElementChild.addEventListener("click", () => this.sort(header));
    }
    this.part("more").addEventListener("click", () => {
      const next = this.limit;
      this.limit += PAGE;
      this.draw();
      this.part("candidates").querySelectorAll("summary")[next].focus();
    });
    this.part("csv").addEventListener("click", () => this.download());
    this.part("list").hidden = false;
  }

  part(name) {
    return document.getElementById(name + this.tag);
  }

  get wanted() {
    const values = FILTERS.map((name) => [name, this.part(name).value]);
    return values.filter(([, value]) => value);
  }

  get matching() {
    const chosen = this.wanted.filter(([name]) => name !== "filter");
    const words = this.part("filter").value.toLowerCase().split(/\s+/);
    return this.rows.filter(
      (row) =>
        chosen.every(([name, value]) => row[name] === value) &&
        words.every((word) => row.shown.includes(word)),
    );
  }

  follow(parameters) {
    for (const name of FILTERS) {
      const [control, value] = [this.part(name), parameters.get(name + this.tag) ?? ""];
      control.value = value;
      // A link to an owner who has no table any more must show none, and not everybody's.
      if (control.value !== value && control.options) control.add(new Option(value, value, false, true));
    }
    this.draw();
  }

  money(cents) {
    const figure = NUMBERS[2].format(cents / 100);
    return cents === null ? "" : this.currency === "USD" ? `$${figure}` : `${figure} ${this.currency}`;
  }

  draw() {
    const { matching, wanted } = this;
    const body = document.createElement("tbody");
    for (const row of printing ? matching : matching.slice(0, this.limit)) this.drawRow(body, row);
    this.part("candidates").tBodies[0].replaceWith(body);
    this.part("more").hidden = matching.length <= this.limit;
    const sum = (name) => matching.reduce((total, row) => total + row[name], 0);
    const totals = [
      `${NUMBERS[0].format(matching.length)} of ${NUMBERS[0].format(this.rows.length)} tables`,
      size(sum("bytes")),
    ];
    if (matching.some((row) => row.cost !== null)) totals.push(`${this.money(sum("cost"))} a month`);
    const terms = wanted.map(([name, value]) => (name === "filter" ? `“${value}”` : `${name} ${value}`));
    this.part("count").textContent = totals.join(" · ") + (terms.length ? `, for ${terms.join(", ")}` : "");
    const own = new URLSearchParams(wanted.map(([name, value]) => [name + this.tag, value]));
    this.part("link").hash = own.toString() || `unused${this.tag}`;
  }

  drawRow(body, row) {
    const line = add(body, "tr");
    const details = add(add(line, "td"), "details");
    details.open = printing || this.opened.has(row);
    add(details, "summary", row.table).addEventListener("click", () => {
      this.opened[details.open ? "delete" : "add"](row);
    });
    const evidence = add(details, "dl");
    for (const [label, value] of [
      ["Why", row.reason],
      ["Storage a month", this.money(row.storage)],
      ["Building it a month", this.money(row.compute)],
      ["Whom to ask", row.owned && row.owner + row.owned],
      ["Written by", row.writer],
      ["Last reader", row.reader],
      ["Ignored reads", row.ignored],
    ]) {
      if (!value) continue;
      add(evidence, "dt", label);
      add(evidence, "dd", value);
    }
    const shown = { read: row.read || "none seen", bytes: size(row.bytes), cost: this.money(row.cost) };
    for (const { dataset, className, textContent } of this.headers.slice(1)) {
      const cell = add(line, "td", shown[dataset.key] ?? row[dataset.key]);
      cell.className = className;
      cell.dataset.label = textContent;
    }
  }

  sort(header) {
    const before = header.getAttribute("aria-sort");
    const descending = before ? before === "ascending" : header.classList.contains("figure");
    this.headers.forEach((each) => each.removeAttribute("aria-sort"));
    header.setAttribute("aria-sort", descending ? "descending" : "ascending");
    const { key } = header.dataset;
    this.rows.sort((a, b) => ((a[key] > b[key]) - (a[key] < b[key])) * (descending ? -1 : 1));
    this.draw();
  }

  download() {
    const link = document.createElement("a");
    const file = new Blob([csv(this.matching, this.currency)], { type: "text/csv" });
    link.href = URL.createObjectURL(file);
    link.download = `${["unused-tables", ...this.wanted.map(([, value]) => value)].join("-")}.csv`;
    link.click();
  }
}

// Each location has a list of its own.
const lists = [...document.querySelectorAll("script[data-tag]")].map((each) => new CandidateList(each));

function address() {
  const pairs = lists.flatMap((list) => list.wanted.map(([name, value]) => [name + list.tag, value]));
  return new URLSearchParams(pairs).toString();
}

// Each step of the browser's history holds its filters, so Back shows what the controls say.
function remember(url) {
  history.replaceState(address(), "", url);
}

function arrive() {
  const linked = location.hash.includes("=") ? location.hash.slice(1) : null;
  const isNew = history.state === null;
  // A jump to a section keeps the filters.
  const parameters = new URLSearchParams(linked ?? history.state ?? address());
  for (const list of lists) list.follow(parameters);
  remember();
  if (linked && isNew) {
    const list = lists.find((each) => each.wanted.length);
    list?.part("list").scrollIntoView();
    list?.part("dataset").focus({ preventScroll: true });
  }
}

// Paper has no buttons: it gets every matching row, and all that is folded away.
const paper = matchMedia("print");
let folded = [];
// Within one print Chromium changes the medium back and forth, and counts the pages in between.
let isPrintRunning = false;
function preparePrint() {
  const on = isPrintRunning || paper.matches;
  if (on === printing) return;
  printing = on;
  for (const list of lists) list.draw();
  if (on) folded = [...document.querySelectorAll("details:not([open])")];
  for (const details of folded) details.open = on;
}

arrive();
addEventListener("popstate", arrive);
for (const type of ["beforeprint", "afterprint"]) {
  addEventListener(type, () => {
    isPrintRunning = type === "beforeprint";
    preparePrint();
  });
}
paper.addEventListener("change", preparePrint);
