// A trial as turns of steps, each beside its counterpart in another trial if there is one.
// A step has a `kind`, a `state`, and `sides`: [the other trial's, this one's].

const isOldTrace = (trace) => !trace.turns;

function callsOf(trace) {
  const ignored = new Set(trace.ignored);
  return (trace.calls ?? []).map((call, place) => ({
    name: call.name,
    failed: Boolean(call.failed),
    isIgnored: ignored.has(place),
    args: valueOf(call.args, call.digests?.[0], isOldTrace(trace)),
    result: valueOf(call.result, call.digests?.[1], isOldTrace(trace)),
  }));
}

// `made` counts a turn's calls, of which the report may keep fewer, and is null if they could not be seen.
// With `isPooled`, the first turn has them all.
function turnsOf(trace, isPooled) {
  const calls = callsOf(trace);
  const answers = [...(trace.earlier_outputs ?? []), trace.output];
  return answers.map((text, place) => {
    const [count = null, digest = "", answerDigest = "", error = ""] = trace.turns?.[place] ?? [];
    const answer =
      error || text !== undefined
        ? { ...valueOf(error || text, answerDigest, isOldTrace(trace)), isError: Boolean(error) }
        : undefined;
    if (!isPooled) return { answer, made: count, digest, calls: calls.splice(0, count ?? 0) };
    return {
      answer,
      made: place ? 0 : trace.calls ? (trace.tool_calls ?? calls.length) : null,
      calls: calls.splice(0),
    };
  });
}

const callOf = (step) => step.sides[1] ?? step.sides[0];
const worstOf = (states) => [DIFFERENT, UNKNOWN, SAME].find((state) => states.includes(state));
const leftOut = (turn) => (turn ? Math.max(turn.made - turn.calls.length, 0) : 0);

function callState([before, now]) {
  if (!before || !now || before.failed !== now.failed) return DIFFERENT;
  return worstOf([likeness(before.args, now.args), likeness(before.result, now.result)]);
}

// Calls with the same arguments are paired first, and then those with the same name.
function pairedCalls(before, now) {
  const isSameTool = (a, b) => a.name === b.name;
  const pairs = align(before, now, (a, b) => isSameTool(a, b) && likeness(a.args, b.args) !== DIFFERENT);
  return runsOf(pairs, isPaired).flatMap(([isDone, run]) =>
    isDone ? run : align(sideOf(run, 0), sideOf(run, 1), isSameTool),
  );
}

// A call that both trials made, but at other places, is neither missing nor extra.
function markMoves(unpaired) {
  const extra = unpaired.filter(({ sides }) => sides[1]);
  for (const missing of unpaired.filter(({ sides }) => sides[0])) {
    const { name, args } = missing.sides[0];
    const twin = extra.find(({ moved, sides: [, now] }) => !moved && now.name === name && likeness(now.args, args) === SAME);
    if (!twin) continue;
    const isLater = unpaired.indexOf(twin) > unpaired.indexOf(missing);
    missing.moved = twin.moved = isLater ? "later" : "earlier";
  }
}

function comparedCalls(turns) {
  const [before, now] = turns;
  if (turns.some((turn) => turn?.made === null) && turns.some((turn) => turn?.made)) {
    const seen = turns.find((turn) => turn.made);
    const note = `The calls of ${seen === now ? "the other" : "this"} trial could not be seen, so they are not compared.`;
    return [{ kind: "note", state: UNKNOWN, note }, ...callsAlone(now)];
  }
  const pairs = pairedCalls(before?.calls ?? [], now?.calls ?? []);
  // The counterpart of a last call may be among those that were left out.
  while (pairs.length && turns.some((turn, side) => leftOut(turn) && !pairs.at(-1)[side])) pairs.pop();
  const steps = pairs.map((sides) => ({ kind: "call", state: callState(sides), sides }));
  markMoves(steps.filter(({ sides }) => !isPaired(sides)));
  if (!turns.some(leftOut)) return steps;
  const rest = turns.map((turn, side) => (turn?.made ?? 0) - sideOf(pairs, side).length);
  const hasDigests = before?.digest && now?.digest;
  const isOnlyPlace = steps.every((step) => step.state === SAME) && hasDigests;
  const state =
    hasDigests && before.digest === now.digest ? SAME : isOnlyPlace || rest[0] !== rest[1] ? DIFFERENT : UNKNOWN;
  const ending = {
    same: "They are the same.",
    different: "They differ.",
    unknown: "Whether they differ is not known.",
  };
  const note = `The report has no room for the last ${counted(rest[1], "call")} here, or ${number(rest[0])} in the other trial. ${ending[state]}`;
  return [...steps, { kind: "note", state, note }];
}

function callsAlone(turn) {
  const steps = turn.calls.map((call) => ({ kind: "call", sides: [undefined, call] }));
  const note = `The report has no room for ${counted(leftOut(turn), "more call")}. traces.jsonl.gz has them all.`;
  return leftOut(turn) ? [...steps, { kind: "note", note }] : steps;
}

// Checks read an answer as text, so its layout counts. An old trace did not keep the error that it ended in.
function answerState(sides, hasOldTrace) {
  const [before, now] = sides;
  if (!before && !now) return SAME;
  if (!before || !now) return hasOldTrace && (before ?? now).isError ? UNKNOWN : DIFFERENT;
  const isLaidOutOtherwise = !before.gap && !now.gap && before.text !== now.text;
  return before.isError !== now.isError || isLaidOutOtherwise ? DIFFERENT : likeness(before, now);
}

// If calls that count differ, the eye is led past the ignored ones, unless one of those may have broken a ban.
function firstToShow(differing, brokeBan) {
  const counting = differing.filter((step) => step.kind !== "call" || !callOf(step).isIgnored);
  return (!brokeBan && counting.some(({ kind }) => kind === "call") ? counting : differing)[0];
}

// `first` is the first difference that matters. Without `other`, steps have no state.
function stepsOf({ trace = {}, checks = [] }, other) {
  const isPooled = [trace, other].some((one) => one && isOldTrace(one));
  const [theirs, ours] = [other ? turnsOf(other, isPooled) : [], turnsOf(trace, isPooled)];
  const turns = Array.from({ length: Math.max(theirs.length, ours.length) }, (_, place) => {
    const [before, now] = [theirs[place], ours[place]];
    const sides = [before?.answer, now?.answer];
    const steps = other
      ? [...comparedCalls([before, now]), { kind: "answer", sides, state: answerState(sides, isPooled) }]
      : [...callsAlone(now), { kind: "answer", sides }];
    return { steps, isReached: Boolean(now), isBlind: now?.made === null };
  });
  const all = turns.flatMap((turn) => turn.steps);
  const differing = all.filter((step) => step.state === DIFFERENT);
  const brokeBan = checks.some(({ check, outcome }) => check === "forbidden_tools" && outcome === "failed");
  const first = firstToShow(differing, brokeBan);
  return {
    turns,
    first,
    skipsIgnored: first !== differing[0],
    hasUnknown: all.some((step) => step.state === UNKNOWN),
    isPooled: isPooled && turns.length > 1,
  };
}
