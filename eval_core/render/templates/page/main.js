// Showing what the address asks for, and keeping the reader's place.

const pageTitle = document.title;
let listed = [];
let listKey; // of the filters that the list was last drawn for
let openRow;
let listScroll;

function show() {
  const choice = chosen();
  // A search or a case needs the details, which come last in the file.
  if (document.readyState === "loading" && (choice.q || choice.case)) return;
  const focused = document.activeElement.id;
  const key = JSON.stringify([
    filterOf(choice),
    ...["capability", "tag", "q", "open", "n"].map((name) => choice[name]),
  ]);
  if (key !== listKey) [listed, listKey] = [showList(choice), key];

  const row = rows.find(({ name }) => name === choice.case);
  const left = openRow;
  // The reader comes back to the case that they left, also from beyond what the list had drawn.
  if (!row && listed.includes(left) && !byId(`row-${left.place}`)?.matches(".row")) {
    history.replaceState(null, "", addressWith(unfoldingTo(left, listed, choice)));
    [listed, listKey] = [showList(chosen()), undefined];
  }
  if (row && !left && !byId("overview").hidden) listScroll = scrollY;
  openRow = row;
  byId("overview").hidden = Boolean(row);
  byId("case").hidden = !row;
  byId("case").replaceChildren(...(row ? caseView(row, choice, listed) : []));
  byId("missing").hidden = Boolean(row || !choice.case);
  document.title = row ? `${row.name} · ${pageTitle}` : pageTitle;

  if (row && row !== left) {
    document.querySelector("#case h1").focus({ preventScroll: true });
    scrollTo(0, 0);
  } else if (!row && left) {
    scrollTo(0, listScroll);
    byId(`row-${left.place}`)?.focus();
  } else if (focused) {
    byId(focused)?.focus({ preventScroll: true });
  }
}

function onKey(event) {
  if (event.altKey || event.ctrlKey || event.metaKey || event.shiftKey || event.target.matches("input, select, pre"))
    return;
  const target = byId(
    openRow ? { Escape: "back", ArrowLeft: "previous", ArrowRight: "next" }[event.key] : { "/": "search" }[event.key],
  );
  if (!target) return;
  event.preventDefault();
  if (openRow) target.click();
  else target.focus();
}

for (const diff of document.querySelectorAll(".diff")) diff.replaceChildren(...present(markedLines(diff.textContent)));
for (const pre of document.querySelectorAll(".copyable")) pre.parentElement.append(withCopyButton(pre));
// The overview's own links keep the filters too.
byId("cause")
  .querySelector(".lead a")
  ?.addEventListener("click", ({ currentTarget: anchor }) => {
    anchor.href = caseAddress(new URLSearchParams(anchor.hash.slice(1)).get("case"));
  });
byId("capabilities")?.addEventListener(
  "click",
  ({ target }) => target.closest("a") && byId("list").scrollIntoView({ block: "start" }),
);
setUpFilters();
addEventListener("hashchange", show);
addEventListener("DOMContentLoaded", show);
addEventListener("keydown", onKey);
show();
