// Building elements. Text from the report only ever becomes text nodes.

const byId = (id) => document.getElementById(id);
const number = (count) => count.toLocaleString("en");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const present = (children) => children.flat(Infinity).filter(Boolean);
const joined = (parts, separator) => present(parts).flatMap((part, place) => (place ? [separator, part] : [part]));

function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  for (const child of present(children)) element.append(child);
  return element;
}

// Someone else's text, whose direction must not spill over to its neighbours.
const isolated = (text, className) => make("bdi", className, text);
const muted = (...children) => make("span", "muted", children);
const pill = (tone, text) => make("span", `pill ${tone}`, text);
const link = (href, className, ...children) => Object.assign(make("a", className, children), { href });
const block = (className, ...children) => Object.assign(make("pre", className, children), { tabIndex: 0 });

function button(className, label, onClick) {
  const element = make("button", className, label);
  element.addEventListener("click", () => onClick(element));
  return element;
}

// One of our sentences, in which outside text stands between backticks.
function prose(message = "") {
  const parts = message.split(/(?<!`)(`+)(?!`)(.+?)(?<!`)\1(?!`)/);
  return parts.map((part, place) => (place % 3 === 0 ? part : place % 3 === 2 && make("code", "", part.trim())));
}

// A closed one builds its body when it is first opened.
function fold(className, summary, body, isOpen = false) {
  const details = make("details", className, make("summary", "", summary));
  const fill = () => details.append(make("div", "", body()));
  if (isOpen) fill();
  else details.addEventListener("toggle", fill, { once: true });
  details.open = isOpen;
  return details;
}

// A button that gives way to what it stands for.
function unfolding(label, body) {
  return button("unfold", label, (element) => {
    const parent = Object.assign(element.parentElement, { tabIndex: -1 });
    element.replaceWith(...present([body()]));
    parent.focus({ preventScroll: true });
  });
}

// Where the clipboard is refused, the text is at least left selected.
function withCopyButton(pre) {
  const copy = button("", "Copy", async (element) => {
    getSelection().selectAllChildren(pre);
    await navigator.clipboard?.writeText(pre.textContent).then(
      () => (element.textContent = "Copied"),
      () => {},
    );
  });
  return make("div", "copy", pre, copy);
}
