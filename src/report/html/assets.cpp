#include "report/html/parts.hpp"

namespace whereran::report::html {

std::string_view head() {
  return R"(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:; media-src data:">
<title>whereran report</title>
<style>
:root { color-scheme: light dark; --page: #fff; --ink: #1b1f24; --faint: #59636e; --line: #d1d9e0; --card: #f6f8fa;
  --good: #17753a; --bad: #c4262e; --doubt: #8a5d00; --device: #0b62c4; --cpu: #b34c00; }
@media (prefers-color-scheme: dark) {
  :root { --page: #0f1318; --ink: #e6edf3; --faint: #9aa4af; --line: #39414b; --card: #181e25;
    --good: #4cc26a; --bad: #ff7b72; --doubt: #e3b341; --device: #62aeff; --cpu: #ffa05c; }
}
body { font: 15px/1.5 system-ui, sans-serif; max-width: 64rem; margin: 2rem auto; padding: 0 1rem;
  overflow-wrap: anywhere; background: var(--page); color: var(--ink); }
h1 { font-size: 1.3rem; font-weight: 500; }
h2 { font-size: 1rem; font-weight: 500; margin: 0; }
h3 { font-size: 1.1rem; margin: 2rem 0 .5rem; border-bottom: 1px solid var(--line); }
dl { display: grid; grid-template-columns: fit-content(30%) 1fr; gap: .2rem 1rem; }
dt, th, figcaption, footer, .faint { color: var(--faint); font-weight: 400; text-align: left; }
dd { margin: 0; white-space: pre-wrap; }
code { background: var(--card); padding: .1rem .3rem; border-radius: 3px; }
section { border-left: 4px solid var(--tone); padding-left: 1rem; margin: 1.5rem 0; }
section.effect { margin-left: 2rem; }
b { color: var(--tone); }
.good { --tone: var(--good); }
.bad, .error { --tone: var(--bad); }
.doubtful, .warning { --tone: var(--doubt); }
.plain, .note, .allowed { --tone: var(--faint); }
.device { --tone: var(--device); }
.cpu { --tone: var(--cpu); }
summary { cursor: pointer; margin: .6rem 0; }
table { border-collapse: collapse; }
td, th { padding: .1rem 1.2rem .1rem 0; vertical-align: top; overflow-wrap: break-word; }
pre { background: var(--card); padding: .8rem; overflow-x: auto; overflow-wrap: normal; }
figure { margin: 1.5rem 0; }
figcaption { margin-bottom: .4rem; }
footer { margin-top: 2rem; }
.wide { overflow-x: auto; }
.links { display: grid; grid-template-columns: repeat(auto-fit, minmax(9rem, 1fr)); gap: .5rem; padding: 0; }
.links li { list-style: none; background: var(--card); border-top: 3px solid var(--tone); padding: .5rem .7rem; }
.links b { display: block; }
svg { display: block; font-size: 12px; }
svg.fit { width: 100%; min-width: 40rem; }
svg text { fill: var(--ink); }
svg text.faint { fill: var(--faint); }
svg .bar { fill: var(--tone); }
svg .box { fill: var(--tone); fill-opacity: .12; stroke: var(--tone); }
svg .rule { stroke: var(--line); fill: none; }
svg .trace { stroke: var(--tone); stroke-width: 2; fill: none; }
svg .mark { stroke: var(--ink); stroke-dasharray: 3 3; }
.nodes table { width: 100%; table-layout: fixed; font-size: 13px; }
.nodes th:first-child { width: 50%; }
.nodes th:nth-child(2) { width: 18%; }
.nodes tbody tr { border-top: 1px solid var(--line); }
.nodes th button { all: unset; cursor: pointer; }
.nodes th button:focus-visible { outline: 2px solid var(--device); }
.nodes th[aria-sort=ascending] button::after { content: " \25B2"; }
.nodes th[aria-sort=descending] button::after { content: " \25BC"; }
.nodes tr.cpu td:nth-child(3) { color: var(--tone); }
.media { display: flex; flex-wrap: wrap; gap: 1rem; }
.media figure { margin: 0; }
.media img { width: 19rem; max-width: 100%; image-rendering: pixelated; border: 1px solid var(--line); }
</style>
)";
}

// The rows are text until they are on the page that is shown, so 50,000 of them cost no layout.
std::string_view script() {
  return R"(<script>
for (const box of document.querySelectorAll(".nodes")) {
  const PAGE = 50, TIME = 4;
  const all = box.querySelector("template").content.textContent.split("\n").filter(Boolean).map(line => line.split("\t"));
  const filter = box.querySelector("input"), [earlier, later] = box.querySelectorAll("p button");
  const heads = [...box.querySelectorAll("th")], order = new Intl.Collator("en", {numeric: true}).compare;
  let rows = all, first = 0;
  const show = () => {
    box.querySelector("tbody").replaceChildren(...rows.slice(first, first + PAGE).map(cells => {
      const row = document.createElement("tr");
      row.className = cells[2] === "cpu" ? "cpu" : "";
      for (const text of cells) row.insertCell().textContent = text;
      return row;
    }));
    const end = Math.min(first + PAGE, rows.length), count = number => number.toLocaleString("en");
    box.querySelector("output").textContent = rows.length ? `${count(first + 1)} to ${count(end)} of ${count(rows.length)}` : "none";
    earlier.disabled = first === 0;
    later.disabled = end === rows.length;
  };
  const select = () => {
    const words = filter.value.toLowerCase().split(" ");
    rows = all.filter(cells => words.every(word => cells.some(text => text.toLowerCase().includes(word))));
    first = 0;
    show();
  };
  heads.forEach((head, column) => head.onclick = () => {
    const sign = (head.ariaSort ? head.ariaSort === "ascending" : column === TIME) ? -1 : 1;
    for (const other of heads) other.ariaSort = other !== head ? null : sign > 0 ? "ascending" : "descending";
    const time = cells => cells[TIME] === "" ? -1 : Number(cells[TIME]);
    all.sort((a, b) => sign * (column === TIME ? time(a) - time(b) : order(a[column], b[column])));
    select();
  });
  filter.oninput = select;
  earlier.onclick = () => { first -= PAGE; show(); };
  later.onclick = () => { first += PAGE; show(); };
  show();
}
</script>
)";
}

}  // namespace whereran::report::html
