// Small tools for lists, words and elements. They know nothing of the page's data.

function memoized(compute) {
  const known = new Map();
  return (key) => {
    if (!known.has(key)) known.set(key, compute(key));
    return known.get(key);
  };
}

function grouped(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (groups.has(key)) groups.get(key).push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

function distinct(items) {
  return [...new Set(items)];
}

function distinctBy(items, keyOf) {
  return [...grouped(items, keyOf).values()].map(([first]) => first);
}

// `keyOf` gives a list of numbers. The first that differs decides, and ties keep their order.
function sortedBy(items, keyOf) {
  const key = memoized(keyOf);
  const compare = (left, right) => left.map((part, i) => part - right[i]).find(Boolean) ?? 0;
  return [...items].sort((left, right) => compare(key(left), key(right)));
}

function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

function inWords(items, conjunction = "and") {
  const [last, ...before] = [items.at(-1), ...items.slice(0, -1)];
  return before.length ? `${before.join(", ")} ${conjunction} ${last}` : last;
}

function quoted(text) {
  return `“${text.length > 120 ? `${text.slice(0, 120)}…` : text}”`;
}

// Everything that the scripts show goes through here, so no text is ever read as HTML.
function element(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const name in attributes) node.setAttribute(name, attributes[name]);
  node.append(...children.filter(Boolean));
  return node;
}

// A form's id, marked so that a line can break before each modifier and tag.
function breakable(id) {
  return id.split(/(?=[.+])/).flatMap((part) => [element("wbr"), part]);
}

// Each fact is a label and its content. A fact whose content starts with nothing is left out.
function factList(facts) {
  const items = facts
    .filter(([, ...content]) => content[0])
    .flatMap(([label, ...content]) => [element("dt", {}, label), element("dd", {}, ...content)]);
  return element("dl", {}, ...items);
}

// If the browser refuses to copy, the text appears beside the button, ready to be copied by hand.
function copyButton(label, textOf, attributes = {}) {
  const button = element("button", { type: "button", "aria-live": "polite", ...attributes }, label);
  button.addEventListener("click", async () => {
    const field = element("input", { readonly: "", "aria-label": "Copy this", value: textOf() });
    if (button.nextSibling?.readOnly) button.nextSibling.remove();
    try {
      await navigator.clipboard.writeText(field.value);
    } catch {
      // A page that is served over plain http has no navigator.clipboard.
      button.after(field);
      field.select();
      if (!document.execCommand("copy")) return;
      field.remove();
      button.focus();
    }
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = label), 2000);
  });
  return button;
}
