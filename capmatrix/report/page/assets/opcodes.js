// Which forms an opcode spells, or could be completed to. An opcode is a list of words in lower
// case. One that starts with a dot has an empty first word.

const MOST_ENDINGS = 40;

const mnemonics = new Set(grammar.mnemonics.map((name) => name.toLowerCase()));
const firstWords = new Set([...mnemonics].map((name) => name.split(".")[0]).filter(Boolean));
const wordsOf = (id) => id.toLowerCase().split("+")[0].split(".");
const wordsOfForm = memoized((form) => wordsOf(data.forms[form]));

// The listed forms by each word of their ids. `kind::i8` is also under `kind` and `i8`.
const formsByWord = memoized(() => {
  const index = new Map();
  const listsOf = memoized((word) =>
    distinct([word, ...word.split(/::|[=%]/)].filter(Boolean)).map(
      (part) => index.get(part) ?? index.set(part, []).get(part),
    ),
  );
  for (const form of listedForms) {
    for (const word of data.forms[form].toLowerCase().split(/[.+]/)) {
      for (const list of listsOf(word)) if (list.at(-1) !== form) list.push(form);
    }
  }
  return index;
});

// Whether a word is part of some opcode, listed or not.
const isPtxWord = memoized(
  (word) => formsByWord().has(word) || syntaxes().some((syntax) => syntax.knows(word)),
);

function syntaxesOf([first]) {
  return syntaxes().filter((syntax) => !first || syntax.start[0] === first);
}

// Each form that is spelled with exactly these words, legal or not, the plainest first.
function spellings(words) {
  const found = syntaxesOf(words).flatMap((syntax) => {
    const attempt = syntax.begins(words) && syntax.assign(words);
    return (attempt.fits ? syntax.shapes(attempt.values) : []).map((values) => ({
      syntax,
      values,
      id: syntax.id(values),
      faults: syntax.brokenRules(values).length,
    }));
  });
  return sortedBy(found, ({ id, faults }) => [faults, id.includes("%"), id.split("+").length]);
}

// Whether a form's words include the wanted ones, with types and state spaces in the same order.
function completes(words, [first, ...wanted]) {
  if (first && words[0] !== first) return false;
  const reached = new Map();
  return wanted.every((word) => {
    const kind = classOf.get(word) ?? word;
    const at = words.indexOf(word, reached.get(kind) ?? 1);
    reached.set(kind, at + 1);
    return at > 0;
  });
}

// The legal forms that have these words and maybe more. `unlisted` has the plainest of those that
// the page does not list, and `isLeftOut` says that it has no verdict on some.
function completions(words) {
  const lists = words.filter(Boolean).map((word) => formsByWord().get(word) ?? []);
  const [rarest = []] = sortedBy(lists, (list) => [list.length]);
  const listed = rarest.filter((form) => completes(wordsOfForm(form), words));
  const plainest = syntaxesOf(words).flatMap((syntax) =>
    syntax
      .completions(words.slice(1))
      .filter((values) => completes(wordsOf(syntax.id(values)), words))
      .map((values) => syntax.form(values)),
  );
  const unlisted = distinct(plainest).filter((form) => form !== undefined && !isListed(form));
  // A dense mma that has a sparse one's shape is wrong, and not merely incomplete.
  const added = (form) => wordsOfForm(form).filter((word) => !words.includes(word));
  const isOther = (word) => grammar.not_completed_by.includes(word);
  const extras = [...listed, ...unlisted].map(added);
  const isWrong = extras.every((it) => it.some(isOther)) && extras.some((it) => it.every(isOther));
  if (isWrong) return { listed: [], unlisted: [], isLeftOut: false };
  return { listed, unlisted, isLeftOut: plainest.includes(undefined) };
}

// The words that an unfinished last word may become. Empty if it is a word already.
function endings(words) {
  const known = syntaxesOf(words).flatMap(({ places, start }) => [...places.keys(), ...start]);
  if (words.length < 2 || known.includes(words.at(-1))) return [];
  return distinct(known.filter((word) => word.startsWith(words.at(-1)))).slice(0, MOST_ENDINGS);
}

// Why no legal form is spelled with these words, as the rest of a sentence about them.
function whyNoForm(words) {
  const [closest] = spellings(words);
  if (closest) {
    const quirks = closest.syntax.waivers(closest.values).map((it) => ` But see a quirk of ${it}.`);
    return [`is illegal: ${closest.syntax.fault(closest.values)}.`, ...quirks];
  }
  const related = syntaxesOf(words);
  const unknown = words.slice(1).find((word) => !related.some((syntax) => syntax.knows(word)));
  if (unknown && !words[0]) return [`is not on this page: nothing has the modifier .${unknown}.`];
  if (unknown) return [`is not in the table: ${words[0]} has no modifier .${unknown}.`];
  const attempts = related
    .filter((it) => it.begins(words))
    .map((it) => ({ ...it, ...it.assign(words) }));
  const [nearest] = sortedBy(attempts, (it) => [
    it.left.length,
    -it.start.length,
    it.missing.length,
  ]);
  if (!nearest) return ["is not a legal form in the table, nor a part of one."];
  const line = code(nearest.line.split(" ")[0]);
  if (nearest.left.length) {
    return [
      "is not a legal form in the table. The nearest, ",
      line,
      `, has no place for .${nearest.left[0]}.`,
    ];
  }
  const lacking = nearest.missing.map(([name, values]) =>
    values.length > 2
      ? name
      : inWords(
          values.map((value) => `.${value}`),
          "or",
        ),
  );
  return [`is not a legal form in the table. It lacks ${inWords(lacking)}, as in `, line, "."];
}
