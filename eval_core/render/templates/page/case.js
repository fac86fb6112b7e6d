// The view of one case: why it stands as it does, which trials are shown, and their conversation.

const PURPOSES = {
  search: "an extra trial, in the search for a regression",
  confirm: "an extra trial, to check a surprise",
  extend: "an extra trial, to check a surprise",
  sample: "an extra trial, to start a new record",
  duel: "an extra trial, once the change was suspected",
};
const [BASELINE, NOTHING] = ["baseline", "nothing"];

const hasText = (trial) => Boolean(trial) && !trial.trace?.figures_only;
const originName = () => origin.replaceAll("`", "");
const labelOf = (row) => pill(row.traits.includes("blocking") ? "failed solid" : row.status, row.label);
const labelsOf = (row) => [
  row.traits.includes("critical") && make("strong", "", "critical"),
  row.capability && isolated(row.capability),
  row.tags.map((tag) => isolated(`#${tag}`)),
];
const toneOf = (row) => (row.traits.includes("blocking") ? "failed" : row.status);

// What the shown trial can be held against, with the likeliest first.
function rivalsOf(item, shown) {
  const attempts = item.attempts ?? [];
  const example = item.before?.example;
  const rivals = attempts
    .map((trial, place) => ({ key: String(place + 1), trial, title: `Trial ${place + 1}`, phrase: `trial ${place + 1} of this run` }))
    .filter(({ trial }) => trial !== shown && hasText(trial));
  if (hasText(example) && example !== shown) {
    const title = originName().replace(/^the b/, "B");
    rivals.unshift({ key: BASELINE, trial: example, title, phrase: `one of the trials on ${originName()}` });
  }
  return rivals;
}

// An outage says nothing about the agent, so there is nothing to compare.
function defaultRival(rivals, shown) {
  if (shown.outcome === "error") return undefined;
  const passing = shown.outcome === "failed" && rivals.find(({ trial }) => trial.outcome === "passed");
  return passing || rivals.find(({ key }) => key === BASELINE);
}

function pickerView(attempts, shown, rivals, rival) {
  const links = attempts.map((trial, place) => {
    const anchor = link(addressWith({ trial: place + 1 }), trial.outcome, `${MARKS[trial.outcome]} ${place + 1}`);
    anchor.ariaLabel = anchor.title = `Trial ${place + 1}, ${OUTCOMES[trial.outcome]}`;
    return Object.assign(anchor, { id: `trial-${place + 1}`, ariaCurrent: trial === shown ? "true" : null });
  });
  const options = rivals.map(({ key, title, trial }) => new Option(`${title}, ${OUTCOMES[trial.outcome]}`, key));
  const select = Object.assign(make("select", "", options, new Option("Nothing", NOTHING)), { id: "with", value: rival?.key ?? NOTHING });
  select.addEventListener("change", () => go({ with: select.value }));
  return make("div", "picker", make("div", "trials", muted("Trials"), links), rivals.length && make("label", "", muted("Compare with"), select));
}

function trialFacts(trial) {
  const { seconds = 0, tokens } = trial.trace ?? {};
  const retried = trial.retries && `tried ${counted(trial.retries, "more time")} after an outage`;
  return joined([reasons[trial.failure_reason], PURPOSES[trial.purpose], `${seconds.toFixed(2)} s`, tokens && counted(tokens, "token"), retried], ", ");
}

function differenceLine(view, item) {
  const edited = item.before?.edited && view.rival.key === BASELINE && " The case was edited since, so it may have been asked otherwise.";
  if (!view.first) {
    if (view.hasUnknown) return ["No difference shows, but not everything could be compared.", edited];
    const isBlind = [view.trial, view.rival.trial].some(({ trace }) => !trace?.calls || trace.turns?.some(([made]) => made === null));
    return [isBlind ? "Their answers are the same, but not all their calls could be seen." : "Their calls and answers are the same.", edited];
  }
  const turn = view.turns.findIndex(({ steps }) => steps.includes(view.first));
  const what = { call: () => ["a call of ", isolated(callOf(view.first).name)], answer: () => "the answer", note: () => "calls that are left out" };
  const place = [what[view.first.kind](), view.turns.length > 1 && !(view.isPooled && view.first.kind !== "answer") && ` in turn ${turn + 1}`];
  const jump = button("link", place, () => document.querySelector(".first").focus());
  return [view.hasUnknown ? "The first difference that shows is in " : "They first differ in ", jump, ".", edited];
}

function captionView(name, view, item) {
  const { trial, rival } = view;
  const outcome = (one) => make("span", `tag ${one.outcome}`, `${one.outcome === "error" ? "was " : ""}${OUTCOMES[one.outcome]}`);
  const lacksBaseline = item.before && trial !== item.before.example && !hasText(item.before.example) && trial.outcome === "failed";
  return make(
    "p",
    "caption",
    [make("strong", "", name), " ", outcome(trial), " ", muted("(", trialFacts(trial), ")"), ". "],
    rival && [`It is compared with ${rival.phrase}, which `, outcome(rival.trial), ". ", differenceLine(view, item)],
    !hasText(trial) && "The report had no room for its text. traces.jsonl.gz, beside the report, has the whole trace. ",
    lacksBaseline && ` No text of a trial on ${originName()} was kept to compare with.`,
  );
}

function trialsView(row, item, choice) {
  const attempts = item.attempts ?? [];
  const place = attempts[choice.trial - 1] ? choice.trial - 1 : row.shown;
  const trial = attempts[place] ?? (item.same && item.before?.example);
  if (!trial) return [make("p", "muted", "This run has no trial of it."), historyView(item), askedView("Input", item.input), askedView("Prompt", item.prompt)];
  const rivals = hasText(trial) ? rivalsOf(item, trial) : [];
  const rival = choice.with === NOTHING ? undefined : (rivals.find(({ key }) => key === choice.with) ?? defaultRival(rivals, trial));
  const view = {
    ...(hasText(trial) ? stepsOf(trial.trace ?? {}, rival && (rival.trial.trace ?? {})) : { turns: [] }),
    trial,
    rival,
    tone: trial.outcome === "failed" ? "failed" : "flaky",
    showsCalls: Boolean(trial.trace?.calls),
    heads: [{ title: rival?.title, outcome: rival?.trial.outcome }, { title: `This run, trial ${place + 1}`, outcome: trial.outcome }],
  };
  const name = attempts.length ? `Trial ${place + 1} of ${attempts.length}` : `This run replayed it. This trial on ${originName()}`;
  return [attempts.length && pickerView(attempts, trial, rivals, rival), captionView(name, view, item), conversationView(item, view)];
}

// The report keeps a diff for only a few cases of each reason.
function requestChange(row, item) {
  const { why_live: why, lines } = item.replay ?? {};
  if (!why) return undefined;
  const twin = !lines && details.find((other) => other.replay?.why_live === why && other.replay.lines);
  const summary = ["Not replayed: ", prose(why), twin && muted(", as in ", isolated(twin.name))];
  const diff = lines ?? twin?.replay.lines;
  const className = `change ${toneOf(row) === "failed" ? "failed" : "flaky"}`;
  return diff ? fold(className, summary, () => block("diff", markedLines(diff)), row.status !== "passed") : make("p", "", summary);
}

function explanationView(explanation, cause) {
  const sentence = (className, text) => make("p", className, prose(text.replace(/^[a-z]/, (letter) => letter.toUpperCase())));
  if (!explanation.endsWith(`: ${cause}`)) return sentence("lead", explanation);
  return [sentence("lead", cause), make("p", "muted", "It ", prose(explanation.slice(0, -cause.length - 2)), ".")];
}

function headerView(row, item) {
  const heading = Object.assign(make("h1", "", isolated(row.name)), { tabIndex: -1 });
  const facts = [item.blocks && "blocks", item.severity !== "critical" && `${item.severity} severity`, labelsOf(row), isolated(`${item.file}:${item.line ?? 1}`)];
  return make(
    "header",
    "card",
    make("div", "title", heading, " ", labelOf(row), " ", muted(joined(facts, " · "))),
    withCopyButton(block("", row.rerun)),
    item.description && make("p", "muted text", item.description),
    item.skip ? make("p", "lead", "Skipped: ", isolated(item.skip)) : explanationView(item.explanation ?? row.counts, row.cause),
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
  return make("nav", "", make("span", "", back), neighbour(-1, "previous", "‹ Previous"), place >= 0 && muted(`${number(place + 1)} of ${number(listed.length)}`), neighbour(1, "next", "Next ›"));
}

function caseView(row, choice, listed) {
  const item = detailsOf(row);
  return present([navigationView(row, listed), headerView(row, item), make("section", "card", trialsView(row, item, choice)), definitionView(item)]);
}
