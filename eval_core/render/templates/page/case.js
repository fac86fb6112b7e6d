// The view of one case: why it stands as it does, its trials, and the way to its neighbours.

const labelOf = (row) => pill(row.traits.includes("blocking") ? "failed solid" : row.status, row.label);
const labelsOf = (row) => [
  row.traits.includes("critical") && make("strong", "", "critical"),
  row.capability && isolated(row.capability),
  row.tags.map((tag) => isolated(`#${tag}`)),
];
const toneOf = (row) => (row.traits.includes("blocking") ? "failed" : row.status);

// The report keeps a diff for only a few cases of each reason.
function requestChange(row, item) {
  const { why_live: why, lines } = item.replay ?? {};
  if (!why) return undefined;
  const twin = !lines && details.find((other) => other.replay?.why_live === why && other.replay.lines);
  const summary = ["Not replayed: ", prose(why), twin && muted(", as in ", isolated(twin.name))];
  const diff = lines ?? twin?.replay.lines;
  const className = `change ${toneOf(row) === "failed" ? "failed" : "flaky"}`;
  return diff
    ? fold(className, summary, () => block("diff", markedLines(diff)), row.status !== "passed")
    : make("p", "", summary);
}

function explanationView(explanation, cause) {
  const sentence = (className, text) =>
    make("p", className, prose(text.replace(/^[a-z]/, (letter) => letter.toUpperCase())));
  if (!explanation.endsWith(`: ${cause}`)) return sentence("lead", explanation);
  return [sentence("lead", cause), make("p", "muted", "It ", prose(explanation.slice(0, -cause.length - 2)), ".")];
}

function headerView(row, item) {
  const heading = Object.assign(make("h1", "", isolated(row.name)), { tabIndex: -1 });
  const facts = [
    item.blocks && "blocks",
    item.severity !== "critical" && `${item.severity} severity`,
    labelsOf(row),
    isolated(`${item.file}:${item.line ?? 1}`),
  ];
  return make(
    "header",
    "card",
    make("div", "title", heading, " ", labelOf(row), " ", muted(joined(facts, " · "))),
    withCopyButton(block("", row.rerun)),
    item.description && make("p", "muted text", item.description),
    item.skip
      ? make("p", "lead", "Skipped: ", isolated(item.skip))
      : explanationView(item.explanation ?? row.counts, row.cause),
    item.quarantine && make("p", "", `Quarantined until ${item.quarantine.until}: `, isolated(item.quarantine.reason)),
    item.triage && make("p", "", "Triage: ", isolated(item.triage.label), ". ", isolated(item.triage.note ?? "")),
    requestChange(row, item),
    row.metadata && make("div", "metadata", plainValue(valueOf(row.metadata))),
  );
}

function definitionView({ definition }) {
  const readable = () => definition.replace(/"digest:\w+"/g, '"(see the suite file)"');
  return definition && fold("card", "The case, as the suite defines it", () => plainValue(valueOf(readable())));
}

function navigationView(row, listed) {
  const place = listed.indexOf(row);
  const neighbour = (step, id, label) => {
    const other = place >= 0 && listed[place + step];
    return other ? Object.assign(link(caseAddress(other.name), "", label), { id }) : muted(label);
  };
  const back = Object.assign(link(navigable(caseAddress("")), "", "← All cases"), { id: "back" });
  return make(
    "nav",
    "",
    make("span", "", back),
    neighbour(-1, "previous", "‹ Previous"),
    place >= 0 && muted(`${number(place + 1)} of ${number(listed.length)}`),
    neighbour(1, "next", "Next ›"),
  );
}

function caseView(row, choice, listed) {
  const item = detailsOf(row);
  return present([
    navigationView(row, listed),
    headerView(row, item),
    make("section", "card", trialsView(row, item, choice)),
    definitionView(item),
  ]);
}
