// The style and the script of the report's page. The script only hides, shows and focuses what the page already holds.
#pragma once

#include <string_view>

namespace tensoropt {

inline constexpr std::string_view kPageStyle = R"css(
:root { color-scheme: light dark; --page: #fff; --ink: #1c2128; --faint: #59636e; --line: #d8dee4; --yes: #bfe8c6;
  --repaired: #c5defb; --no: #f7c4c0; --partly: #fbe39a; --absent: #d5d9e0; --unknown: #f6f8fa; }
@media (prefers-color-scheme: dark) { :root { --page: #0f1319; --ink: #e6edf3; --faint: #9aa4b0; --line: #30363d;
  --yes: #1b5230; --repaired: #1c4273; --no: #73272a; --partly: #66510f; --absent: #333a45; --unknown: #161b22; } }
[hidden] { display: none !important; }
body { margin: 1.2rem min(1.5rem, 3%) 9rem; font: 14px/1.45 system-ui, sans-serif; background: var(--page);
  color: var(--ink); }
h1, h2, h3, p, li, dd, summary, label { overflow-wrap: anywhere; }
h1 { font-size: 1.4rem; margin: 0; }
h2 { font-size: 1.1rem; margin: 1.8rem 0 .5rem; }
h3 { font-size: 1rem; margin: 1rem 0 .3rem; }
p, ul { margin: .5rem 0; }
ul { padding-left: 1.2rem; }
li { margin-bottom: .5rem; }
nav, form, fieldset, #glance, dd { display: flex; flex-wrap: wrap; gap: .4rem 1rem; border: 0; padding: 0; }
nav, form, #glance { margin: 1rem 0; }
form, fieldset { align-items: center; }
fieldset { margin: 0; flex-basis: 100%; min-width: 0; }
input, select, button { font: inherit; }
button { padding: .4rem .2rem; border: 0; border-bottom: 3px solid transparent; background: none; color: var(--faint);
  cursor: pointer; }
button[aria-pressed=true] { border-color: var(--ink); color: var(--ink); }
:focus-visible { outline: 2px solid var(--ink); }
#glance div { flex: 1 1 13rem; padding: .7rem .9rem; border-radius: .4rem; }
dt { font-weight: 700; margin-bottom: .3rem; }
dd { margin: 0; }
a { color: inherit; }
section { border-top: 1px solid var(--line); }
summary { padding: .45rem 0; cursor: pointer; }
section > details > :not(summary) { margin-left: 1rem; }
.scroller { overflow: auto; max-height: 80vh; scroll-padding: 2.5rem 0 6rem 10rem; }
table { border-collapse: separate; border-spacing: 0; }
th, td { padding: .25rem .6rem; text-align: left; vertical-align: top; border-bottom: 1px solid var(--line); }
thead th { position: sticky; top: 0; z-index: 1; background: var(--page); white-space: nowrap; }
.matrix thead th + th { text-align: center; padding: .25rem .4rem; }
.matrix thead th:first-child { left: 0; z-index: 2; }
.matrix tbody th { font-weight: 500; position: sticky; left: 0; background: var(--page); max-width: 35vw;
  overflow: hidden; text-overflow: ellipsis; }
.matrix td { text-align: center; min-width: 3.4rem; padding: .25rem .4rem; cursor: pointer;
  border: solid var(--page); border-width: 0 2px 2px 0; }
.matrix td:hover, .matrix td:focus { outline: 2px solid var(--ink); outline-offset: -2px; }
.matrix .why { display: none; }
.matrix.few .why { display: block; max-width: 26rem; }
.key { display: inline-block; padding: .05rem .5rem; border-radius: .2rem; }
.yes { background: var(--yes); } .no { background: var(--no); } .partly { background: var(--partly); }
.repaired { background: var(--repaired); } .absent { background: var(--absent); }
.unknown { background: var(--unknown); color: var(--faint); }
[data-evidence=measured] b, .strong { font-weight: 700; }
b { font-weight: 400; white-space: nowrap; }
.good { color: #23913f; } .warning { color: #b07800; } .bad { color: #dc3f3a; } .faint { color: var(--faint); }
.number { text-align: right; font-variant-numeric: tabular-nums; }
#detail { position: fixed; inset: auto 0 0; z-index: 3; margin: 0; padding: .7rem min(1.5rem, 3%);
  white-space: pre-line; background: var(--unknown); border-top: 1px solid var(--line); }
)css";

inline constexpr std::string_view kPageScript = R"js(
const byId = (id) => document.getElementById(id);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const boxes = all('fieldset input');
const shownRows = (matrix) => [...matrix.tBodies[0].rows].filter((row) => !row.hidden);
const shownCells = (row) => all('td', row).filter((cell) => !cell.hidden);

// A matrix is one stop for the Tab key.
function makeStop(matrix, cell = shownRows(matrix).slice(0, 1).flatMap(shownCells)[0]) {
  for (const old of all('[tabindex="0"]', matrix)) old.tabIndex = -1;
  if (cell) cell.tabIndex = 0;
}

function resetMatrix(matrix) {
  matrix.classList.toggle('few', all('thead th + th', matrix).filter((title) => !title.hidden).length <= 4);
  makeStop(matrix);
}

function applyFilters() {
  const matrix = byId('matrix');
  const text = byId('search').value.trim().toLowerCase();
  const verdict = byId('verdict').value;
  const evidence = byId('evidence').value;
  const hasText = (words) => words.toLowerCase().includes(text);
  for (const row of matrix.rows) boxes.forEach((box, i) => { row.cells[i + 1].hidden = !box.checked; });
  const rows = [...matrix.tBodies[0].rows];
  for (const row of rows) {
    const lacksScalars = byId('with-scalars')?.checked && row.dataset.scalars === '0';
    row.hidden = lacksScalars || !shownCells(row).some((cell) =>
      (!verdict || cell.className === verdict) && (!evidence || cell.dataset.evidence === evidence) &&
      (hasText(row.cells[0].textContent) || hasText(cell.querySelector('.why').textContent)));
  }
  byId('count').textContent = `${shownRows(matrix).length} of ${rows.length} operators`;
  resetMatrix(matrix);
}

function selectCell(event) {
  const cell = event.target.closest('td');
  if (!cell) return;
  makeStop(event.currentTarget, cell);
  byId('detail').textContent = cell.title;
  byId('detail').hidden = false;
}

function moveByKey(event) {
  const step = {ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1]}[event.key];
  const cell = event.target.closest('td');
  if (!step || !cell) return;
  event.preventDefault();
  const rows = shownRows(event.currentTarget);
  const row = rows[rows.indexOf(cell.parentElement) + step[0]];
  if (row) shownCells(row)[shownCells(cell.parentElement).indexOf(cell) + step[1]]?.focus();
}

function showView(chosen) {
  for (const button of all('nav button')) {
    button.setAttribute('aria-pressed', button === chosen);
    byId(button.getAttribute('aria-controls')).hidden = button !== chosen;
  }
  byId('detail').hidden = true;
}

for (const matrix of all('.matrix')) {
  matrix.addEventListener('click', selectCell);
  matrix.addEventListener('focusin', selectCell);
  matrix.addEventListener('keydown', moveByKey);
  resetMatrix(matrix);
}
for (const button of all('nav button')) button.addEventListener('click', () => showView(button));
for (const link of all('#glance a')) {
  link.addEventListener('click', () => { document.querySelector(`${link.hash} details`).open = true; });
}
document.addEventListener('keydown', (event) => { if (event.key === 'Escape') byId('detail').hidden = true; });
byId('detail').addEventListener('click', () => { byId('detail').hidden = getSelection().isCollapsed; });
byId('filters').addEventListener('input', applyFilters);
byId('filters').addEventListener('submit', (event) => event.preventDefault());
showView(document.querySelector('nav button'));
applyFilters();
)js";

}  // namespace tensoropt
