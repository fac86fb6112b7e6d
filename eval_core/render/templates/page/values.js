// Arguments, results and answers: whether two are the same, and how they are laid out and marked.

const [SAME, DIFFERENT, UNKNOWN] = ["same", "different", "unknown"];
const GAP = /\[…([\d,]+) cut…\]/;
const OLD_GAP = /…(?: \(([\d,]+) more characters\))?$/;
const JSON_TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|[{}[\]]|[^\s{}[\],:"]+/g;
const BLANK = /[\s\p{Cf}]/gu;
const BLANKS = { " ": "␣", "\n": "↵", "\t": "⇥" };
const CONTEXT = 90; // characters shown on each side of a difference
const PLAIN_LENGTH = 700; // characters shown of a text with nothing to mark
const PLAIN_FIELDS = 12;

// A text as the report kept it: its `start` and, if it was cut, a `gap` and its `end`. An old report has no digests.
function valueOf(text = "", digest = "", isOld = false) {
  const cut = (digest || isOld) && (text.match(GAP) ?? (isOld && text.match(OLD_GAP)));
  if (!cut) return { text, digest, isOld, start: text, end: "" };
  const gap = cut[1] ? `${cut[1]} characters cut` : "the rest was cut";
  return { text, digest, isOld, start: text.slice(0, cut.index), gap, end: text.slice(cut.index + cut[0].length) };
}

function likeness(a, b) {
  if (a.digest && a.digest === b.digest) return SAME;
  if (!a.gap && !b.gap) {
    if (a.text !== b.text) return haveSameFields(a, b) ? SAME : DIFFERENT;
    return a.isOld || b.isOld || a.digest === b.digest ? SAME : DIFFERENT;
  }
  if (!a.isOld && !b.isOld) return DIFFERENT;
  const mayGoOnAs = (cut, other) => cut.gap && other.start.startsWith(cut.start);
  return mayGoOnAs(a, b) || mayGoOnAs(b, a) ? UNKNOWN : DIFFERENT;
}

function haveSameFields(a, b) {
  const [ours, theirs] = [fieldsOf(a), fieldsOf(b)];
  return ours && theirs && ours.size === theirs.size && [...ours].every(([path, text]) => theirs.get(path) === text);
}

function parses(text) {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

// A map from each path, such as flights[0].date, to its value. Null unless the text is a JSON object or list.
function fieldsOf(value) {
  if (value.fields === undefined)
    value.fields = /^\s*[{[]/.test(value.text) && parses(value.text) ? flattened(value.text) : null;
  return value.fields;
}

// From the tokens, since JSON.parse would round long numbers until they looked alike.
function flattened(json) {
  const fields = new Map();
  const open = [];
  for (const token of json.match(JSON_TOKEN)) {
    const parent = open.at(-1);
    if (token === "}" || token === "]") {
      if (!open.pop().count) fields.set(parent.path, token === "}" ? "{}" : "[]");
    } else if (parent?.isObject && parent.key === undefined) {
      parent.key = /^"[\p{L}\p{N}_ '-]+"$/u.test(token) ? token.slice(1, -1) : token;
    } else {
      const step = !parent ? "" : parent.isObject ? `${parent.path && "."}${parent.key}` : `[${parent.count}]`;
      const path = (parent?.path ?? "") + step;
      if (parent) Object.assign(parent, { key: undefined, count: parent.count + 1 });
      if (token === "{" || token === "[") open.push({ path, isObject: token === "{", count: 0 });
      else fields.set(path, unquoted(token));
    }
  }
  return fields.has("") ? null : fields;
}

// A string keeps its quotes where it could be taken for something else, as "7" could.
function unquoted(token) {
  if (token[0] !== '"') return token;
  const text = JSON.parse(token);
  return text && text === text.trim() && !parses(text) && !/[^\P{C}\n]/u.test(text) ? text : token;
}

// The next space if one is near, and never the middle of a surrogate pair.
function breakNear(text, place) {
  const space = text.slice(place, place + 20).search(/\s/);
  return space >= 0 ? place + space : place + /[\udc00-\udfff]/.test(text[place]);
}

const spelled = (blank) => BLANKS[blank] ?? `<U+${blank.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}>`;
const inkOf = (text) => text.normalize().replace(BLANK, "");

// Without the space around it. If the eye could not tell it from its rival, what takes no ink is spelled out.
function marked(text, rival) {
  const shown = inkOf(text) === inkOf(rival) ? text.replace(BLANK, spelled) : text;
  const words = shown.trim() || shown;
  const start = shown.indexOf(words);
  return (
    shown && [
      shown.slice(0, start),
      make("mark", "", foldedText(words, PLAIN_LENGTH, CONTEXT)),
      shown.slice(start + words.length),
    ]
  );
}

function foldedText(text, keptStart, keptEnd) {
  const hidden = text.length - keptStart - keptEnd;
  if (hidden < CONTEXT) return text;
  const [from, to] = [
    keptStart && breakNear(text, keptStart),
    keptEnd ? breakNear(text, text.length - keptEnd) : text.length,
  ];
  return [
    text.slice(0, from),
    unfolding(`${number(to - from)} more characters`, () => text.slice(from, to)),
    text.slice(to),
  ];
}

// One side of two texts, with the words that differ marked and long equal stretches folded.
// Where they were `cutAt` their start (0) or end (-1), any other difference shifts the cut, so that edge is not marked.
function markedText(texts, side, cutAt) {
  const stretches = stretchesOf(...texts);
  const isShifted = cutAt !== undefined && stretches.filter(({ differs }) => differs).length > 1;
  return stretches.map((stretch, place) => {
    const text = stretch.texts[side];
    if (stretch.differs) return isShifted && stretch === stretches.at(cutAt) ? text : marked(text, stretch.texts[1 - side]);
    const [isFirst, isLast] = [place === 0, place === stretches.length - 1];
    return foldedText(text, isFirst && !isLast ? 0 : CONTEXT, isLast ? 0 : CONTEXT);
  });
}

const gapOf = (value) => value.gap && make("span", "gap", value.gap);

// Of texts that were cut, only as much is compared as both still have.
function comparedText(values, side) {
  const cut = values.filter((value) => value.gap);
  if (!cut.length)
    return markedText(
      values.map((value) => value.text),
      side,
    );
  const [head, tail] = ["start", "end"].map((part) => Math.min(...cut.map((value) => value[part].length)));
  const starts = values.map((value) => value.start.slice(0, head));
  const rests = values.map((value) => (value.gap ? value.end : value.start.slice(head)));
  const ends = rests.map((rest) => rest.slice(Math.max(rest.length - tail, 0)));
  const value = values[side];
  const between = [
    value.gap ? value.start.slice(head) : "",
    rests[side].slice(0, rests[side].length - ends[side].length),
  ];
  return [
    markedText(starts, side, -1),
    foldedText(between[0], 0, 0),
    gapOf(value),
    foldedText(between[1], 0, CONTEXT),
    markedText(ends, side, 0),
  ];
}

const field = (path, ...text) => [make("dt", "", path), make("dd", "text", text)];

function plainValue(value, mostFields = PLAIN_FIELDS) {
  const fields = fieldsOf(value);
  if (!fields) {
    return make(
      "div",
      "text",
      foldedText(value.start, PLAIN_LENGTH, 0),
      gapOf(value),
      foldedText(value.end, 0, CONTEXT),
    );
  }
  const laidOut = (entries) => entries.map(([path, text]) => field(path, foldedText(text, PLAIN_LENGTH, 0)));
  const shown = [...fields].slice(0, fields.size > mostFields + 1 ? mostFields : undefined);
  const rest = [...fields].slice(shown.length);
  return make(
    "dl",
    "fields",
    laidOut(shown),
    rest.length && unfolding(counted(rest.length, "more field"), () => laidOut(rest)),
  );
}

// One side of two values that differ.
function comparedValue(values, side) {
  const fields = values.map(fieldsOf);
  if (!fields.every(Boolean) || haveSameFields(...values)) return make("div", "text", comparedText(values, side));
  const line = (path) => {
    const texts = fields.map((ofSide) => ofSide.get(path));
    if (texts[side] === undefined) return field(path, muted("not there"));
    return field(
      path,
      markedText(
        texts.map((text) => text ?? ""),
        side,
      ),
    );
  };
  const paths = [...new Set([...fields[1].keys(), ...fields[0].keys()])];
  const runs = runsOf(paths, (path) => fields[0].get(path) === fields[1].get(path));
  const lines = runs.map(([isEqual, run]) =>
    isEqual && run.length > 3
      ? unfolding(`${number(run.length)} fields are the same`, () => run.map(line))
      : run.map(line),
  );
  return make("dl", "fields", lines);
}

// What the marks cannot show.
function caveatOn(values) {
  const state = likeness(...values);
  if (state === UNKNOWN) return "An earlier goldgate cut this text, so whether the rest differs is not known.";
  if (state === SAME) return "";
  const [a, b] = values;
  if (!a.gap && !b.gap) return a.text === b.text ? "They differ in characters that cannot be shown." : "";
  const fits = (cut, other) => cut.gap && other.text.startsWith(cut.start) && other.text.endsWith(cut.end);
  const isHidden = fits(a, b) || fits(b, a);
  return `They ${isHidden ? "differ" : "may also differ"} in the part that was cut. Each run's traces.jsonl.gz has it whole.`;
}

// Lines that start with - and +, as replay says what changed. Neighbours are marked to the word.
function markedLines(diff) {
  const runs = runsOf(diff.split("\n"), (line) => line[0]);
  return runs.map(([sign, lines], place) => {
    const side = ["-", "+"].indexOf(sign);
    if (side < 0) return lines.map((line) => make("span", "", line));
    const [rivalSign, rivals] = runs[side ? place - 1 : place + 1] ?? [];
    return lines.map((line, row) => {
      const rival = rivalSign === "+-"[side] && rivals[row];
      const texts = rival && (side ? [rival, line] : [line, rival]).map((text) => text.slice(1));
      return make("span", side ? "came" : "gone", rival ? [sign, markedText(texts, side)] : line);
    });
  });
}
