// A trial drawn as a conversation. What is the same as in the other trial is folded, and what differs is side by side.
// A `view` has the `trial`, `heads` for the two sides ({title, outcome}), and what `stepsOf` gives.

const MARKS = { passed: "✓", failed: "✕", error: "!" };
const OUTCOMES = { passed: "passed", failed: "failed", error: "not judged" };
const FIELDS_OF_A_RESULT = 4;
const MOST_OPEN_CALLS = 4;
const MOST_OPEN_DIFFERENCES = 12;

const stepRow = (className, speaker, ...content) =>
  make("div", `step ${className}`, make("div", "", speaker), make("div", "", content));
const preview = (text) => isolated(text.slice(0, 200), "preview");
const box = (className, ...content) => make("div", `box ${className}`, content);
const caveat = (values) => caveatOn(values) && make("p", "muted caveat", caveatOn(values));

function sideBySide(view, contentOf) {
  const sides = view.heads.map(({ title, outcome }, side) =>
    box(`side ${outcome}`, make("h3", "", title, ` · ${OUTCOMES[outcome]}`), contentOf(side)),
  );
  return make("div", "sides", sides);
}

function callParts(call, valueView) {
  const hasArguments = !["", "{}"].includes(call.args.text);
  return [
    hasArguments ? valueView("args") : muted("No arguments"),
    (call.result.text || call.failed) && [
      make("h4", "", call.failed ? "Failed with" : "Returned"),
      valueView("result"),
    ],
  ];
}

const plainPart = (call, part) => plainValue(call[part], part === "result" ? FIELDS_OF_A_RESULT : undefined);

function callBody(step, view) {
  const { sides, state } = step;
  if (!state || state === SAME)
    return box(
      "",
      callParts(sides[1], (part) => plainPart(sides[1], part)),
    );
  const valuesOf = (part) => sides.map((call) => call[part]);
  const content = (side) =>
    !sides[side]
      ? muted(step.moved ? "Not at this point" : "No such call")
      : callParts(sides[side], (part) =>
          isPaired(sides) && likeness(...valuesOf(part)) !== SAME
            ? comparedValue(valuesOf(part), side)
            : plainPart(sides[side], part),
        );
  const caveats = isPaired(sides) && new Set([caveatOn(valuesOf("args")), caveatOn(valuesOf("result"))]);
  return [sideBySide(view, content), caveats && present([...caveats]).map((text) => make("p", "muted caveat", text))];
}

function howCallDiffers({ sides: [before, now], state, moved }) {
  if (state === UNKNOWN) return "not fully compared";
  if (moved) return `made ${moved}`;
  if (!before || !now) return now ? "extra call" : "missing call";
  return likeness(before.args, now.args) === DIFFERENT ? "other arguments" : "other result";
}

function callView(step, view, isOpen) {
  const call = callOf(step);
  const fields = fieldsOf(call.args);
  const isChanged = step.state && step.state !== SAME;
  const ignored = Object.assign(pill("skipped", "ignored"), {
    title: "The case's checks leave it out, but its bans do not.",
  });
  const summary = [
    isolated(call.name, "tool"),
    isChanged && pill(call.isIgnored || step.state === UNKNOWN ? "skipped" : view.tone, howCallDiffers(step)),
    call.failed && pill("error", "tool failed"),
    call.isIgnored && ignored,
    preview(fields ? [...fields].map((entry) => entry.join(": ")).join(", ") : call.args.text.replace(/^\{\}$/, "")),
  ];
  return fold(call.isIgnored ? "ignored" : "", summary, () => callBody(step, view), isOpen);
}

function answerView({ sides, state }, view) {
  const isMarked = state && state !== SAME && isPaired(sides) && sides[0].isError === sides[1].isError;
  const content = (side) => {
    const value = sides[side];
    if (!value?.text) return muted(value ? "An empty answer" : "No answer");
    const heading = value.isError && make("h4", "", "No answer, but an error");
    return [heading, isMarked ? comparedValue(sides, side) : plainValue(value)];
  };
  if (!state || !sides.some(Boolean)) return box("", content(1));
  if (state === SAME) return fold("", [muted("The same:"), preview(sides[1].text)], () => box("", content(1)));
  return [sideBySide(view, content), isMarked && caveat(sides)];
}

function stepView(step, view, isOpen) {
  const isFirst = step === view.first;
  const speaker = [
    isFirst && make("strong", "", "First difference"),
    { call: "Call", answer: "Answer", note: "Calls" }[step.kind],
  ];
  const content = {
    call: () => callView(step, view, isOpen || isFirst),
    answer: () => answerView(step, view),
    note: () => make("p", "line", step.note),
  }[step.kind]();
  return Object.assign(
    stepRow(`${step.kind}${isFirst ? " first" : ""}`, speaker, content),
    isFirst && { tabIndex: -1 },
  );
}

// Runs of calls that cannot be the cause take one line: those that are the same, and ignored ones that differ.
function stepViews(steps, view) {
  const quietKind = (step) => {
    if (step.kind !== "call" || step === view.first) return "";
    return step.state === SAME
      ? "the same"
      : step.state && callOf(step).isIgnored
        ? "ignored, and not all the same"
        : "";
  };
  const calls = steps.filter((step) => step.kind === "call");
  const telling = calls.filter((step) =>
    step.state ? step.state === (view.first ? DIFFERENT : UNKNOWN) : calls.length <= MOST_OPEN_CALLS,
  );
  const open = new Set(telling.filter((step) => !callOf(step).isIgnored).slice(0, MOST_OPEN_DIFFERENCES));
  return runsOf(steps, quietKind).map(([kind, run]) => {
    const views = () => run.map((step) => stepView(step, view, open.has(step)));
    if (!kind || run.length < 2) return views();
    const ignored = kind === "the same" && run.filter((step) => callOf(step).isIgnored).length;
    const names = [...new Set(run.map((step) => callOf(step).name))].join(", ");
    const summary = [
      muted(`${number(run.length)} calls are ${kind}`),
      ignored && pill("skipped", `${number(ignored)} ignored`),
      preview(names),
    ];
    return stepRow("call", "Calls", fold("", summary, views));
  });
}

// Checks that passed with nothing to say share a line.
function checksView(checks) {
  const line = (outcome, ...content) =>
    make("p", `check ${outcome}`, make("span", "tag", `${MARKS[outcome]} ${OUTCOMES[outcome]}`), " ", content);
  const name = (check) => check.check !== "agent" && make("code", "", check.check);
  const message = (check) => (check.turn ? check.message?.replace(/^turn \d+: /, "") : check.message);
  const isQuiet = (check) => check.outcome === "passed" && !check.message;
  const spoken = checks.filter((check) => !isQuiet(check));
  const quiet = checks.filter(isQuiet);
  const lines = spoken.map((check) => line(check.outcome, name(check) && [name(check), ": "], prose(message(check))));
  return (
    checks.length && stepRow("checks", "Checks", lines, quiet.length && line("passed", joined(quiet.map(name), " ")))
  );
}

const askedView = (speaker, text) => text && stepRow("asked", speaker, box("asked", plainValue(valueOf(text))));

function turnBody(turn, prompt, checks, view) {
  const blind =
    turn.isBlind && view.showsCalls && stepRow("note", "Calls", make("p", "line muted", "They could not be seen."));
  const unreached = !turn.isReached && stepRow("note", "", make("p", "line", "This trial ended before this turn."));
  return [askedView("Prompt", prompt), unreached, blind, stepViews(turn.steps, view), checksView(checks)];
}

function turnView(turn, place, prompt, checks, view) {
  const failed = checks.filter((check) => check.outcome !== "passed");
  const isSame = turn.steps.every((step) => step.state === SAME);
  const summary = [
    `Turn ${place + 1}`,
    isSame && muted(" is the same"),
    failed.length && pill(failed[0].outcome, `${counted(failed.length, "check")} ${OUTCOMES[failed[0].outcome]}`),
    preview(prompt ?? ""),
  ];
  return fold("turn", summary, () => turnBody(turn, prompt, checks, view), !isSame || failed.length > 0);
}

function historyView({ history = [], history_length: length }) {
  if (!length) return undefined;
  const message = ({ role, text }) =>
    stepRow("", isolated(role), box(role === "user" ? "asked" : "", plainValue(valueOf(text))));
  const unkept = length > history.length && make("p", "muted", `The report keeps the last ${number(history.length)}.`);
  const summary = [
    "History",
    muted(` ${counted(length, "earlier message")}, ending with:`),
    preview(history.at(-1).text),
  ];
  return fold("turn", summary, () => [unkept, history.map(message)]);
}

const givenView = (item) => [historyView(item), askedView("Input", item.input)];

function outputView({ traceback, log }) {
  const lines = log?.trim().split("\n");
  const printed = log && fold("", [muted(counted(lines.length, "line")), preview(lines.at(-1))], () => block("", log));
  return [traceback && stepRow("", "Traceback", block("", traceback)), printed && stepRow("", "Printed", printed)];
}

function conversationView(item, view) {
  const { checks = [], trace = {} } = view.trial;
  const prompts = item.turns ?? [item.prompt];
  if (view.turns.length <= 1 && prompts.length === 1) {
    const [turn = { steps: [], isReached: true }] = view.turns;
    return [givenView(item), make("section", "turn", turnBody(turn, prompts[0], checks, view), outputView(trace))];
  }
  const checksOf = (place) => checks.filter((check) => check.turn === place + 1);
  const turns = view.turns.map((turn, place) => turnView(turn, place, prompts[place], checksOf(place), view));
  const others = checks.filter((check) => !check.turn || check.turn > turns.length);
  const whole = present([checksView(others), outputView(trace)]);
  const pooled = "An earlier goldgate did not keep which turn made a call, so all calls are under the first.";
  return [
    givenView(item),
    view.isPooled && make("p", "muted", pooled),
    turns,
    whole.length && fold("turn", "The whole trial", () => whole, true),
  ];
}
