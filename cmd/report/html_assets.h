// The style and the script of the report's page. The script only hides and shows what the page already holds.
#pragma once

#include <string_view>

namespace tensoropt {

inline constexpr std::string_view kPageStyle = R"css(
:root { color-scheme: light dark; --page: #fff; --ink: #1c2128; --faint: #59636e; --line: #d8dee4;
  --yes: #bfe8c6; --no: #f7c4c0; --partly: #fbe39a; --absent: #d5d9e0; --unknown: #f6f8fa; }
@media (prefers-color-scheme: dark) { :root { --page: #0f1319; --ink: #e6edf3; --faint: #9aa4b0; --line: #30363d;
  --yes: #1b5230; --no: #73272a; --partly: #66510f; --absent: #333a45; --unknown: #161b22; } }
[hidden] { display: none !important; }
body { margin: 1.5rem 1.5rem 9rem; font: 14px/1.45 system-ui, sans-serif; background: var(--page); color: var(--ink); }
h1 { font-size: 1.4rem; margin: 0; overflow-wrap: anywhere; }
h2 { font-size: 1.1rem; margin: 1.8rem 0 .5rem; overflow-wrap: anywhere; }
p { margin: .5rem 0; }
form, fieldset { display: flex; flex-wrap: wrap; gap: .4rem 1rem; align-items: center; border: 0; padding: 0; }
form { margin: 1rem 0; }
fieldset { margin: 0; flex-basis: 100%; }
input, select { font: inherit; }
table { border-collapse: separate; border-spacing: 0; }
th, td { padding: .25rem .6rem; text-align: left; vertical-align: top; border-bottom: 1px solid var(--line); }
thead th { position: sticky; top: 0; z-index: 1; background: var(--page); white-space: nowrap; }
#matrix thead th + th { text-align: center; padding: .25rem .4rem; }
#matrix tbody th { font-weight: 500; position: sticky; left: 0; background: var(--page); }
#matrix td { text-align: center; min-width: 3.4rem; padding: .25rem .4rem; cursor: pointer;
  border: solid var(--page); border-width: 0 2px 2px 0; }
#matrix td:hover, #matrix td:focus { outline: 2px solid var(--ink); outline-offset: -2px; }
#matrix small { display: block; }
#matrix .illegal { width: fit-content; margin: auto; padding: 0 .4rem; background: #b42318; color: #fff; }
#matrix .why { display: none; }
#matrix.few .why { display: block; max-width: 26rem; }
.key { padding: .1rem .5rem; }
.yes { background: var(--yes); } .no { background: var(--no); } .partly { background: var(--partly); }
.absent { background: var(--absent); } .unknown { background: var(--unknown); color: var(--faint); }
[data-evidence=measured] b, .strong { font-weight: 700; }
b { font-weight: 400; }
.good { color: #23913f; } .warning { color: #b07800; } .bad { color: #dc3f3a; } .faint { color: var(--faint); }
.number { text-align: right; font-variant-numeric: tabular-nums; }
#detail { position: fixed; inset: auto 0 0; z-index: 2; margin: 0; padding: .7rem 1.5rem; white-space: pre-line;
  background: var(--unknown); border-top: 1px solid var(--line); overflow-wrap: anywhere; }
)css";

inline constexpr std::string_view kPageScript = R"js(
const byId = (id) => document.getElementById(id);
const matrix = byId('matrix');
const boxes = [...document.querySelectorAll('fieldset input')];

function applyFilters() {
  const text = byId('search').value.trim().toLowerCase();
  const verdict = byId('verdict').value;
  const evidence = byId('evidence').value;
  const hasText = (words) => words.toLowerCase().includes(text);
  for (const row of matrix.rows) boxes.forEach((box, i) => { row.cells[i + 1].hidden = !box.checked; });
  const rows = [...matrix.tBodies[0].rows];
  for (const row of rows) {
    const cells = [...row.cells].slice(1).filter((cell) => !cell.hidden);
    row.hidden = !cells.some((cell) =>
      (!verdict || cell.className === verdict) && (!evidence || cell.dataset.evidence === evidence) &&
      (hasText(row.cells[0].textContent) || hasText(cell.querySelector('.why').textContent)));
  }
  for (const row of document.querySelectorAll('section tbody tr')) row.hidden = !hasText(row.textContent);
  document.querySelectorAll('section').forEach((section, i) => { section.hidden = !boxes[i].checked; });
  matrix.classList.toggle('few', boxes.filter((box) => box.checked).length <= 4);
  byId('count').textContent = `${rows.filter((row) => !row.hidden).length} of ${rows.length} operators`;
}

function showDetail(event) {
  const cell = event.target.closest('td');
  if (!cell) return;
  byId('detail').textContent = cell.title;
  byId('detail').hidden = false;
}

byId('filters').addEventListener('input', applyFilters);
byId('filters').addEventListener('submit', (event) => event.preventDefault());
matrix.addEventListener('click', showDetail);
matrix.addEventListener('focusin', showDetail);
applyFilters();
)js";

}  // namespace tensoropt
