"use strict";
// Text from the report only ever becomes text nodes.
const { cases, labels, suite } = JSON.parse(document.getElementById("data").textContent);
const PAGE = 100;
const byId = (id) => document.getElementById(id);

function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
}

function prose(message) {
  const parts = (message ?? "").split(/(?<!`)(`+)(?!`)(.+?)(?<!`)\1(?!`)/);
  return parts.map((part, i) => (i % 3 === 0 ? part : i % 3 === 2 && make("code", "", part.trim())));
}

const section = (title, text) => text && [make("h3", "", title), make("pre", "", text)];
const hasText = (trial) => trial && !trial.trace?.figures_only;
const signature = (call) => `${call.name}(${call.args ?? ""})`;
const callText = (call) => `${signature(call)}\n${call.failed ? "failed:" : "→"} ${call.result ?? ""}`;

// Pairs of [before, now] by longest common subsequence, with undefined where a side has no such call.
function align(before, now) {
  const same = (i, j) => signature(before[i]) === signature(now[j]);
  const common = Array.from({ length: before.length + 1 }, () => new Array(now.length + 1).fill(0));
  for (let i = before.length - 1; i >= 0; i--)
    for (let j = now.length - 1; j >= 0; j--)
      common[i][j] = same(i, j) ? common[i + 1][j + 1] + 1 : Math.max(common[i + 1][j], common[i][j + 1]);
  const pairs = [];
  for (let i = 0, j = 0; i < before.length || j < now.length; ) {
    const both = i < before.length && j < now.length;
    if (both && (same(i, j) || common[i + 1][j + 1] === common[i][j])) pairs.push([before[i++], now[j++]]);
    else if (j === now.length || (both && common[i + 1][j] >= common[i][j + 1])) pairs.push([before[i++], undefined]);
    else pairs.push([undefined, now[j++]]);
  }
  return pairs;
}

function sideBySide(before, now) {
  const answer = (trace) => `Answer: ${trace.output ?? "(none)"}`;
  const rows = align(before.calls ?? [], now.calls ?? []).map((pair) => pair.map((call) => call && callText(call)));
  const cells = [...rows, [answer(before), answer(now)]].map(([old, current]) => {
    const cell = (text, className, sign) =>
      !text ? make("span") : old === current ? make("pre", "", text) : make("pre", className, `${sign} ${text}`);
    return [cell(old, "gone", "−"), cell(current, "came", "+")];
  });
  return make("div", "sides", make("h3", "", "Baseline"), make("h3", "", "This run"), cells);
}

// The body is built when it is first opened, which keeps a page of 10,000 cases quick.
function fold(className, summary, body) {
  const details = make("details", className, make("summary", "", summary));
  details.addEventListener("toggle", () => details.append(make("div", "", body())), { once: true });
  return details;
}

function trialView(trial, index, isOpen) {
  const trace = trial.trace ?? {};
  const facts = [
    `${(trace.seconds ?? 0).toFixed(2)} s`,
    trace.tokens && `${trace.tokens} tokens`,
    trial.purpose === "confirm" && "to confirm",
    trial.retries && `retried ${trial.retries}×`,
    trial.failure_reason,
  ];
  const summary = [`Trial ${index + 1} `, make("span", "tag", trial.outcome), " ", make("span", "muted", facts.filter(Boolean).join(" · "))];
  const unlisted = trace.figures_only ? 0 : (trace.tool_calls ?? 0) - (trace.calls?.length ?? 0);
  const view = fold(`trial ${trial.outcome}`, summary, () => [
    (trial.checks ?? []).map((check) =>
      make("p", check.outcome, make("span", "tag", check.outcome), " ", make("code", "", check.check), " ", prose(check.message)),
    ),
    trace.figures_only && make("p", "muted", "The report had no room for this trial's text. traces.jsonl.gz, beside it, has the whole trace."),
    section("Tool calls", [...(trace.calls ?? []).map(callText), ...(unlisted ? [`… ${unlisted} more`] : [])].join("\n")),
    (trace.earlier_outputs ?? []).map((output, turn) => section(`Answer in turn ${turn + 1}`, output)),
    section("Answer", trace.output),
    section("Traceback", trace.traceback),
    section("Log", trace.log),
  ]);
  view.open = isOpen;
  return view;
}

function caseView({ item, label }) {
  const attempts = item.attempts ?? [];
  const example = attempts.find((trial) => trial.outcome !== "passed") ?? attempts[0];
  const facts = [item.same ? "same as main" : `${item.passes}/${item.trials}`, item.severity, item.capability, item.blocks && "blocks"];
  const summary = [
    make("span", "tag", label),
    make("strong", "", item.name),
    make("span", "muted", facts.filter(Boolean).join(" · ")),
    (item.explanation || item.skip) && make("p", "muted", item.skip ?? prose(item.explanation)),
  ];
  const word = (text) => (/^[\w./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);
  const names = suite === "goldgate.yaml" ? [item.name] : [item.name, suite];
  const rerun = ["goldgate try", ...(names.some((name) => name.startsWith("-")) ? ["--"] : []), ...names.map(word)];
  return fold(`case ${item.status}`, summary, () => [
    make("p", "muted", `${item.file}:${item.line ?? 1} · `, make("code", "", rerun.join(" "))),
    item.description && make("p", "", item.description),
    item.quarantine && make("p", "", `Quarantined until ${item.quarantine.until}: ${item.quarantine.reason}`),
    item.triage && make("p", "", `Triage: ${item.triage.label}. ${item.triage.note ?? ""}`),
    item.replay?.why_live && make("p", "", "Does not replay: ", prose(item.replay.why_live)),
    section("What differs from its recordings", item.replay?.lines),
    section("Prompt", item.prompt),
    [example, item.before?.example].every(hasText) && sideBySide(item.before.example.trace ?? {}, example.trace ?? {}),
    attempts.length && make("h3", "", "Trials"),
    attempts.map((trial, index) => trialView(trial, index, trial === example)),
  ]);
}

const rows = cases.map((item, index) => ({ item, label: labels[index] }));
const groupsOf = (item) => [item.capability, ...(item.tags ?? [])].filter(Boolean);
const FILTERS = {
  All: () => true,
  Blocking: (item) => item.blocks,
  Changed: (item) => item.before && item.change !== "unchanged",
  "Same as main": (item) => item.same,
  "Not replayed": (item) => item.replay?.why_live,
  Failed: (item) => item.status === "failed",
  Flaky: (item) => item.status === "flaky",
  "Not judged": (item) => item.status === "error",
  Passed: (item) => item.status === "passed",
  Skipped: (item) => item.status === "skipped",
};
let filter = FILTERS.All;
let matching = rows;

function searchText(row) {
  const { name, description, prompt, explanation, attempts = [] } = row.item;
  row.text ??= [name, description, prompt, explanation, ...attempts.map((trial) => trial.trace?.output)].join("\n").toLowerCase();
  return row.text;
}

function showMore() {
  const list = byId("cases");
  list.append(...matching.slice(list.children.length, list.children.length + PAGE).map(caseView));
  byId("count").textContent = `Showing ${list.children.length} of ${matching.length}`;
  byId("more").hidden = list.children.length === matching.length;
}

function refresh() {
  const query = byId("search").value.trim().toLowerCase();
  const group = byId("capability").value;
  matching = rows.filter(
    (row) => filter(row.item) && (!group || groupsOf(row.item).includes(group)) && (!query || searchText(row).includes(query)),
  );
  byId("cases").replaceChildren();
  showMore();
}

for (const [name, test] of Object.entries(FILTERS)) {
  const count = cases.filter(test).length;
  if (!count) continue;
  const button = make("button", "", `${name} ${count}`);
  button.ariaPressed = String(test === filter);
  button.addEventListener("click", () => {
    for (const other of byId("statuses").children) other.ariaPressed = String(other === button);
    filter = test;
    refresh();
  });
  byId("statuses").append(button);
}
for (const group of [...new Set(cases.flatMap(groupsOf))].sort()) byId("capability").add(new Option(group, group));
byId("capability").addEventListener("change", refresh);
byId("search").addEventListener("input", refresh);
byId("more").addEventListener("click", showMore);
refresh();
