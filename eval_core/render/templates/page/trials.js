// A case's trials: choosing two of them, and saying which they are and how they compare.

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

// What the shown trial can be held against, with the likeliest first.
function rivalsOf(item, shown) {
  const attempts = item.attempts ?? [];
  const example = item.before?.example;
  const rivals = attempts
    .map((trial, place) => ({
      key: String(place + 1),
      trial,
      title: `Trial ${place + 1}`,
      phrase: `trial ${place + 1} of this run`,
    }))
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
  const select = Object.assign(make("select", "", options, new Option("Nothing", NOTHING)), {
    id: "with",
    value: rival?.key ?? NOTHING,
  });
  select.addEventListener("change", () => go({ with: select.value }));
  return make(
    "div",
    "picker",
    make("div", "trials", muted("Trials"), links),
    rivals.length && make("label", "", muted("Compare with"), select),
  );
}

function trialFacts(trial) {
  const { seconds = 0, tokens } = trial.trace ?? {};
  const retried = trial.retries && `tried ${counted(trial.retries, "more time")} after an outage`;
  return joined(
    [
      reasons[trial.failure_reason],
      PURPOSES[trial.purpose],
      `${seconds.toFixed(2)} s`,
      tokens && counted(tokens, "token"),
      retried,
    ],
    " · ",
  );
}

const outcomeOf = ({ outcome }) => make("span", `tag ${outcome}`, outcome === "error" && "was ", OUTCOMES[outcome]);

function samenessOf({ trial, rival, hasUnknown }) {
  const traces = [trial.trace ?? {}, rival.trial.trace ?? {}];
  if (hasUnknown) return "No difference shows, but not everything could be compared.";
  if (traces.every(({ output }) => output === undefined))
    return "Neither gave an answer, and no difference shows before that.";
  const isBlind = traces.some(({ calls, turns = [] }) => !calls || turns.some(([made]) => made === null));
  return isBlind
    ? "Their answers are the same, but not all their calls could be seen."
    : "Their calls and answers are the same.";
}

function firstDifferenceOf({ first, turns, isPooled, hasUnknown, skipsIgnored }) {
  const what = {
    call: () => ["a call of ", isolated(callOf(first).name)],
    answer: () => (first.sides.every((value) => value?.isError) ? "the error" : "the answer"),
    note: () => "calls that are left out",
  }[first.kind]();
  const isPlaced = turns.length > 1 && (first.kind === "answer" || !isPooled);
  const where = isPlaced && ` in turn ${turns.findIndex(({ steps }) => steps.includes(first)) + 1}`;
  const jump = button("link", [what, where], () => document.querySelector(".first").focus());
  const opening = hasUnknown ? "The first difference that shows is in " : "They first differ in ";
  return [opening, jump, skipsIgnored && ", leaving aside calls that are ignored", "."];
}

function comparisonOf(view, item) {
  const { phrase, key, trial: other } = view.rival;
  const isEdited = key === BASELINE && item.before.edited;
  return [
    [`It is compared with ${phrase}, which `, outcomeOf(other)],
    other.message && other.message !== view.trial.message ? [": ", prose(other.message), ". "] : ". ",
    view.first ? firstDifferenceOf(view) : samenessOf(view),
    isEdited && " The case was edited since, so it may have been asked something else.",
  ];
}

function captionView(name, view, item) {
  const { trial, rival } = view;
  const lacksBaseline =
    item.before && trial !== item.before.example && !hasText(item.before.example) && trial.outcome === "failed";
  return make(
    "p",
    "caption",
    [make("strong", "", name), " ", outcomeOf(trial), " ", muted("(", trialFacts(trial), ")"), ". "],
    rival && comparisonOf(view, item),
    !hasText(trial) && "The report had no room for its text. traces.jsonl.gz, beside the report, has the whole trace. ",
    lacksBaseline && ` No text of a trial on ${originName()} was kept to compare with.`,
  );
}

function trialsView(row, item, choice) {
  const attempts = item.attempts ?? [];
  const place = attempts[choice.trial - 1] ? choice.trial - 1 : row.shown;
  const trial = attempts[place] ?? (item.same && item.before?.example);
  if (!trial)
    return [make("p", "muted", "This run has no trial of it."), givenView(item), askedView("Prompt", item.prompt)];
  const rivals = hasText(trial) ? rivalsOf(item, trial) : [];
  const rival =
    choice.with === NOTHING
      ? undefined
      : (rivals.find(({ key }) => key === choice.with) ?? defaultRival(rivals, trial));
  const view = {
    ...(hasText(trial) ? stepsOf(trial, rival && (rival.trial.trace ?? {})) : { turns: [] }),
    trial,
    rival,
    tone: trial.outcome === "failed" ? "failed" : "flaky",
    showsCalls: Boolean(trial.trace?.calls),
    heads: [
      { title: rival?.title, outcome: rival?.trial.outcome },
      { title: `This run, trial ${place + 1}`, outcome: trial.outcome },
    ],
  };
  // With no difference to lead the eye to, nothing is folded away.
  const isAlike = rival && !view.first && !view.hasUnknown;
  const name = attempts.length
    ? `Trial ${place + 1} of ${attempts.length}`
    : `This run replayed it. This trial on ${originName()}`;
  return [
    attempts.length && pickerView(attempts, trial, rivals, rival),
    captionView(name, view, item),
    conversationView(item, isAlike ? { ...view, ...stepsOf(trial) } : view),
  ];
}
