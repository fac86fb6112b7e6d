// Searching everything that the report holds of a case. Names rank first.

const SNIPPET = 50;

// [where, text] for all that can be searched.
function passagesOf(row) {
  const item = detailsOf(row);
  const passages = [
    ["name", row.name],
    ["labels", [row.capability, ...row.tags].join(" ")],
    ["description", item.description],
    ["cause", item.explanation ?? item.skip],
    ["metadata", row.metadata],
    ["input", item.input],
    ...(item.history ?? []).map(({ text }) => ["history", text]),
    ...(item.turns ?? [item.prompt]).map((prompt) => ["prompt", prompt]),
  ];
  for (const { trace = {}, checks = [] } of present([item.attempts ?? [], item.before?.example])) {
    for (const answer of [...(trace.earlier_outputs ?? []), trace.output]) passages.push(["answer", answer]);
    for (const { name, args = "", result = "" } of trace.calls ?? [])
      passages.push(["call", `${name} ${args} ${result}`]);
    for (const check of checks) passages.push(["check", check.message]);
    passages.push(["output", trace.log], ["traceback", trace.traceback]);
  }
  return passages.filter(([, text]) => text);
}

const wordsOf = (query) => query.toLowerCase().split(/\s+/).filter(Boolean);
const haystackOf = (row) =>
  (row.haystack ??= passagesOf(row)
    .map(([, text]) => text)
    .join("\n")
    .toLowerCase());

// Lower is better, and -1 is no match.
function rankOf(row, phrase, words) {
  const name = row.name.toLowerCase();
  if (name.includes(phrase)) return name === phrase ? 0 : name.startsWith(phrase) ? 1 : 2;
  if (words.every((word) => name.includes(word))) return 3;
  if (!words.every((word) => haystackOf(row).includes(word))) return -1;
  return words.length === 1 || haystackOf(row).includes(phrase) ? 4 : 5;
}

function searched(candidates, query) {
  const words = wordsOf(query);
  if (!words.length) return candidates;
  const phrase = words.join(" ");
  const ranked = candidates.map((row) => [rankOf(row, phrase, words), row]).filter(([rank]) => rank >= 0);
  return ranked.sort(([a], [b]) => a - b).map(([, row]) => row);
}

// Where it was found, unless that is in its name.
function snippetOf(row, query) {
  const [words, passages] = [wordsOf(query), passagesOf(row)];
  for (const sought of [words.join(" "), ...words]) {
    const [where, text] = passages.find(([, text]) => text.toLowerCase().includes(sought)) ?? [];
    if (where === "name") return undefined;
    if (!where) continue;
    const start = text.toLowerCase().indexOf(sought);
    const end = start + sought.length;
    const before = (start > SNIPPET ? "…" : "") + text.slice(Math.max(start - SNIPPET, 0), start);
    return [
      muted(`In ${where}: `),
      make("bdi", "", before, make("mark", "", text.slice(start, end)), text.slice(end, end + 2 * SNIPPET)),
    ];
  }
  return undefined;
}
