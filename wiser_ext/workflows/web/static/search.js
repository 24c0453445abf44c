// Finding sentences. While the results are open, the sentence behind them is hidden and cannot be answered.
"use strict";
let found = [];

const isSearching = () => byId("desk").hidden;

async function search(wantsMore) {
  const query = byId("search").value;
  if (!query.trim()) return closeResults();
  byId("desk").hidden = true;
  const { count, sentences } = await api(`search?query=${encodeURIComponent(query)}&first=${wantsMore ? found.length : 0}`);
  if (query !== byId("search").value) return; // The person has typed on.
  found = [...(wantsMore ? found : []), ...sentences];
  const items = found.map(({ id, text, matches, isCorrected }) => element("li", "", button([isCorrected ? "✓ " : "", marked(text, matches)], () => openSentence(id))));
  const more = found.length < count ? element("li", "", button(`Show more of the ${counted(count - found.length)} others`, () => search(true).catch(report))) : "";
  redraw(byId("results"), element("li", "hint", count === 1 ? "1 sentence has that." : `${count ? counted(count) : "No"} sentences have that.`), ...items, more);
}

function closeResults() {
  byId("results").replaceChildren();
  byId("desk").hidden = false;
  shownAt = performance.now();
}

function endSearch() {
  byId("search").value = "";
  closeResults();
  focusSentence();
}

function openSentence(id) {
  act(async () => {
    await show({ id });
    say("");
    endSearch();
    location.hash = "correct";
  });
}

function searchKey(event) {
  const stops = [byId("search"), ...byId("results").querySelectorAll("button")];
  const place = Math.max(stops.indexOf(event.target), 0);
  const step = { ArrowDown: 1, ArrowUp: -1, Enter: place ? 0 : 1 }[event.key];
  if (event.key === "Escape") endSearch();
  if (step) (event.preventDefault(), stops[place + step]?.focus());
}

byId("search").addEventListener("input", () => search(false).catch(report));
