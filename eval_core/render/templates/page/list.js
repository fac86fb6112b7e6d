// The list of cases, and its filters.

const PAGE = 100;
const SHOWN_OF_A_GROUP = 4;
// A case is kept if the key is its status or one of its traits.
const FILTERS = {
  all: "All",
  blocking: "Blocking",
  changed: "Changed",
  failed: "Failed",
  flaky: "Flaky",
  error: "Not judged",
  passed: "Passed",
  skipped: "Skipped",
  same: "Same as main",
  live: "Not replayed",
};

let typingPause; // the timer that runs while the search field is ahead of the address

const isKept = (row, key) => key === "all" || row.status === key || row.traits.includes(key);
const filterOf = (choice) => (Object.hasOwn(FILTERS, choice.show) ? choice.show : "all");
const openedOf = (choice) => choice.open?.split(",") ?? [];
// [group, rows]. A search has an order of its own, and no groups.
const entriesOf = (listed, { q }) => runsOf(listed, (row) => (q?.trim() ? row : (row.group ?? row)));

// All that the other filters leave, which is what the buttons count.
function candidatesFor({ capability, tag, q = "" }) {
  return searched(
    rows.filter((row) => (!capability || row.capability === capability) && (!tag || row.tags.includes(tag))),
    q,
  );
}

function rowView(row, { q }, groupCause) {
  const cause = !(groupCause && row.cause?.startsWith(groupCause)) && row.cause;
  const snippet = q?.trim() && snippetOf(row, q);
  const view = link(
    caseAddress(row.name),
    "row",
    make(
      "span",
      "",
      labelOf(row),
      " ",
      isolated(row.name, "name"),
      " ",
      make("span", "labels", joined(labelsOf(row), " · ")),
    ),
    make("span", "counts", row.counts),
    cause && make("p", "", prose(cause)),
    snippet && make("p", "", snippet),
  );
  return Object.assign(view, { id: `row-${row.place}` });
}

function groupView(group, members, choice) {
  if (members.length === 1) return rowView(members[0], choice);
  const opened = openedOf(choice);
  const pages = opened.filter((key) => key === String(group)).length;
  const limit = SHOWN_OF_A_GROUP + pages * PAGE;
  const shown = members.length > limit + 1 ? members.slice(0, limit) : members;
  const rest = members.length - shown.length;
  const more =
    rest &&
    button("", rest > PAGE ? `Show ${PAGE} of ${number(rest)} more` : `Show ${rest} more`, () =>
      amend({ open: [...opened, group].join() }),
    );
  // It hands the focus on to the first row that it reveals.
  if (more) more.id = `row-${members[shown.length].place}`;
  const title = make(
    "h3",
    "",
    make("span", `tag ${toneOf(members[0])}`, `${number(members.length)} cases`),
    " · ",
    prose(groups[group]),
  );
  return make(
    "section",
    "group",
    title,
    shown.map((row) => rowView(row, choice, groups[group])),
    more,
  );
}

// The changes to the address that unfold the list as far as a row.
function unfoldingTo(row, listed, choice) {
  const entries = entriesOf(listed, choice);
  const place = entries.findIndex(([, members]) => members.includes(row));
  const [group, members] = entries[place];
  const pages = Math.ceil((members.indexOf(row) + 1 - SHOWN_OF_A_GROUP) / PAGE);
  const others = openedOf(choice).filter((key) => key !== String(group));
  return {
    n: place < PAGE ? choice.n : Math.max(Number(choice.n) || 0, place + 1),
    open: pages > 0 ? [...others, ...Array(pages).fill(group)].join() : choice.open,
  };
}

// Returns the rows that the filters leave, in the order shown.
function showList(choice) {
  const candidates = candidatesFor(choice);
  const filter = filterOf(choice);
  const listed = candidates.filter((row) => isKept(row, filter));
  for (const element of byId("statuses").children) {
    element.ariaPressed = String(element.value === filter);
    element.lastChild.textContent = number(candidates.filter((row) => isKept(row, element.value)).length);
  }
  if (!typingPause) byId("search").value = choice.q ?? "";
  for (const key of ["capability", "tag"]) byId(key).value = choice[key] ?? "";

  const entries = entriesOf(listed, choice);
  const limit = Math.max(Number(choice.n) || 0, PAGE);
  byId("cases").replaceChildren(
    ...entries.slice(0, limit).map(([group, members]) => groupView(group, members, choice)),
  );
  const unlisted = entries.slice(limit).reduce((sum, [, members]) => sum + members.length, 0);
  const count = unlisted
    ? `${number(listed.length - unlisted)} of ${counted(listed.length, "case")}`
    : counted(listed.length, "case");
  byId("count").textContent = listed.length ? count : "No case matches.";
  byId("more").hidden = !unlisted;
  byId("more").onclick = () => amend({ n: limit + PAGE });
  return listed;
}

function setUpFilters() {
  const afresh = { n: "", open: "" };
  for (const [key, name] of Object.entries(FILTERS)) {
    if (!rows.some((row) => isKept(row, key))) continue;
    const label = [`${name} `, make("b", "")];
    byId("statuses").append(
      Object.assign(
        button(key === "blocking" ? "failed" : key, label, () => go({ show: key, ...afresh })),
        { value: key },
      ),
    );
  }
  for (const [key, namesOf] of [
    ["capability", (row) => row.capability ?? []],
    ["tag", (row) => row.tags],
  ]) {
    const names = [...new Set(rows.flatMap(namesOf))].sort();
    for (const name of names) byId(key).add(new Option(name, name));
    byId(key).hidden = !names.length;
    byId(key).addEventListener("change", () => go({ [key]: byId(key).value, ...afresh }));
  }
  // Browsers limit how often an address may change, so it waits for a pause. A search is one step of Back.
  byId("search").addEventListener("input", () => {
    clearTimeout(typingPause);
    typingPause = setTimeout(() => {
      typingPause = undefined;
      (chosen().q ? amend : go)({ q: byId("search").value, ...afresh });
    }, 120);
  });
}
