// Lining up two sequences: of calls, or of words.

const MOST_CELLS = 2_000_000;

// Pairs of [before, now] by longest common subsequence, with undefined where a side has no counterpart.
function align(before, now, matches) {
  let start = 0;
  let end = 0;
  const shortest = Math.min(before.length, now.length);
  while (start < shortest && matches(before[start], now[start])) start++;
  while (end < shortest - start && matches(before.at(-1 - end), now.at(-1 - end))) end++;
  return [
    ...before.slice(0, start).map((item, place) => [item, now[place]]),
    ...alignMiddle(before.slice(start, before.length - end), now.slice(start, now.length - end), matches),
    ...before.slice(before.length - end).map((item, place) => [item, now[now.length - end + place]]),
  ];
}

function alignMiddle(before, now, matches) {
  const pairs = [];
  let [i, j] = [0, 0];
  if (before.length * now.length <= MOST_CELLS) {
    const common = Array.from({ length: before.length + 1 }, () => new Uint16Array(now.length + 1));
    for (let a = before.length - 1; a >= 0; a--)
      for (let b = now.length - 1; b >= 0; b--)
        common[a][b] = matches(before[a], now[b])
          ? common[a + 1][b + 1] + 1
          : Math.max(common[a + 1][b], common[a][b + 1]);
    while (i < before.length && j < now.length) {
      if (matches(before[i], now[j])) pairs.push([before[i++], now[j++]]);
      else if (common[i + 1][j] >= common[i][j + 1]) pairs.push([before[i++], undefined]);
      else pairs.push([undefined, now[j++]]);
    }
  }
  return [
    ...pairs,
    ...before.slice(i).map((item) => [item, undefined]),
    ...now.slice(j).map((item) => [undefined, item]),
  ];
}

// Neighbours for which `keyOf` gives the same, as [key, items].
function runsOf(items, keyOf) {
  const runs = [];
  for (const item of items) {
    const key = keyOf(item);
    if (runs.length && runs.at(-1)[0] === key) runs.at(-1)[1].push(item);
    else runs.push([key, [item]]);
  }
  return runs;
}

const isPaired = ([before, now]) => before !== undefined && now !== undefined;
const sideOf = (pairs, side) => pairs.map((pair) => pair[side]).filter((item) => item !== undefined);

// Scripts that put no spaces between words are compared by the character.
const WORD =
  /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]\p{M}*|[\p{L}\p{M}\p{N}_]+(?:['’.,][\p{L}\p{N}]+)*|\s+|[^]/gu;
const SHORTEST_AGREEMENT = 8;

// Two texts as stretches of {differs, texts: [before, now]}. A few equal letters between two changes are part of one.
function stretchesOf(before, now) {
  const pairs = align(before.match(WORD) ?? [], now.match(WORD) ?? [], (a, b) => a === b);
  const runs = runsOf(pairs, isPaired).map(([isEqual, run], place, all) => {
    const isInner = place > 0 && place < all.length - 1;
    return { run, differs: !isEqual || (isInner && sideOf(run, 0).join("").length < SHORTEST_AGREEMENT) };
  });
  return runsOf(runs, ({ differs }) => differs).map(([differs, parts]) => {
    const run = parts.flatMap((part) => part.run);
    return { differs, texts: [sideOf(run, 0).join(""), sideOf(run, 1).join("")] };
  });
}
