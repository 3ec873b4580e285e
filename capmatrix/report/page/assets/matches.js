// The rows that some plain words match, the best first.

const [BY_NAME, BY_SUMMARY] = [1, 2];

const topicNamed = (word) => data.topics.find((topic) => topic.words.includes(word));

// The features of a topic, or the one feature of that name.
function featuresCalled(word) {
  return (topicNamed(word)?.features ?? [word]).flatMap((name) => featureNamed(name) ?? []);
}

// In "fp8 or fp4", `or` is English and not the instruction.
function isListOfNames(words) {
  const names = words.toSpliced(-2, 1);
  const hasConjunction = words.length > 2 && ["and", "or"].includes(words.at(-2));
  return hasConjunction && names.every((name) => featuresCalled(name).length);
}

// Whether some words, with dashes between them, are a row's heading up to its colon.
function isUnder(row, joined) {
  const heading = row.group.split(":")[0].toLowerCase().replaceAll(" ", "-");
  return heading === joined || heading === `${joined}s`;
}

// The listed forms whose ids fit a pattern in which * stands for any text.
function formsLike(pattern) {
  const [start, ...parts] = pattern.split("*");
  const end = parts.pop();
  return listedForms.filter((form) => {
    const id = data.forms[form].toLowerCase();
    let at = start.length;
    const comesNext = (part) => id.includes(part, at) && (at = id.indexOf(part, at) + part.length);
    const hasParts = id.startsWith(start) && parts.filter(Boolean).every(comesNext);
    return hasParts && id.slice(at).endsWith(end);
  });
}

// The top rows that have some of these forms, each narrowed to them.
function rowsWith(forms) {
  const wanted = new Set(forms);
  const rows = roots.map((row) => row.narrowedTo(row.forms.filter((form) => wanted.has(form))));
  return ranked(rows.filter((row) => row.forms.length));
}

// The number of columns on which some release builds the forms of a profile.
const reachOf = memoized((profile) =>
  profile ? claims.release_rows[claims.profiles[profile].releases].filter(Boolean).length : 0,
);

// The row with the plainest form comes first: the shortest and, of those, the most portable. If
// rows share that form, the one that is most about the matching forms does.
function ranked(rows) {
  const length = (form) => wordsOfForm(form).length + data.forms[form].includes("+");
  const cost = (form) => length(form) * (columns.length + 1) - reachOf(claims.of_forms[form]);
  const plainest = (row) => row.forms.reduce((least, it) => Math.min(least, cost(it)), Infinity);
  return sortedBy(rows, (row) => [plainest(row), -row.forms.length / row.total]);
}

// One word of a search. A word of PTX must match whole, and any other may be the start of a word.
// If `isLoose`, it may be anywhere in one.
class Term {
  constructor(text, isLoose) {
    const parts = text.split(/[.+]/).filter(Boolean);
    this.topic = topicNamed(text);
    this.isModifier = text.startsWith(".");
    this.isPtx = parts.every((part) => formsByWord().has(part));
    const stem = this.isPtx ? text : text.replace(/(?<=\w{4})s$/, "");
    const escaped = stem.replace(/[^\w\s]/g, "\\$&");
    const isWhole = this.isPtx || this.topic;
    const bounded = `(?<![a-z0-9])${escaped}${isWhole ? "s?(?![a-z0-9])" : ""}`;
    this.pattern = new RegExp(isLoose ? escaped : bounded, "i");
    this.forms = new Set(this.#formsOf(text, parts, isLoose));
  }

  #formsOf(text, parts, isLoose) {
    const index = formsByWord();
    if (this.topic) return this.topic.words.flatMap((word) => index.get(word) ?? []);
    if (isLoose) return listedForms.filter((form) => data.forms[form].toLowerCase().includes(text));
    const having = (part) =>
      index.get(part) ??
      [...index].flatMap(([word, forms]) => (word.startsWith(part) ? forms : []));
    const [first = [], ...others] = parts.map((part) => new Set(having(part)));
    return [...first].filter((form) => others.every((forms) => forms.has(form)));
  }

  isInFormsOf(row) {
    return this.forms.size && row.forms.some((form) => this.forms.has(form));
  }

  // How the term matches a row as a whole, or 0. A summary that names a modifier says only that
  // some forms have it.
  strength(row) {
    if (this.isModifier) return 0;
    const names = [row.name, ...(row.aliases ?? [])].join(" ");
    const { topic } = this;
    const isOfTopic = topic && (topic.features.includes(row.name) || isUnder(row, topic.words[0]));
    if (isOfTopic || this.pattern.test(names)) return BY_NAME;
    const isAboutForms = (this.isPtx || this.topic) && this.isInFormsOf(row);
    const isDescribed = row.core && this.pattern.test(`${row.summary} ${row.family}`);
    return isDescribed && !isAboutForms ? BY_SUMMARY : 0;
  }
}

// "tensor cores" is one topic, and not two words.
function withTopicsJoined(words) {
  const at = words.findIndex((word, i) => topicNamed(`${word}-${words[i + 1]}`));
  if (at < 0) return words;
  return withTopicsJoined(words.toSpliced(at, 2, `${words[at]}-${words[at + 1]}`));
}

// `named` and `described` are whole rows. Each of `partly` is narrowed to its matching forms.
function matchesOf(words, isLoose) {
  const terms = withTopicsJoined(words).map((word) => new Term(word, isLoose));
  const [named, described, partly] = [[], [], []];
  for (const row of roots) {
    const strengths = terms.map((term) => term.strength(row));
    if (strengths.every(Boolean)) {
      (strengths.includes(BY_SUMMARY) ? described : named).push(row);
    } else {
      const narrowing = terms.filter((term, i) => !strengths[i] || term.isInFormsOf(row));
      const forms = row.forms.filter((form) => narrowing.every((term) => term.forms.has(form)));
      if (forms.length) partly.push(row.narrowedTo(forms));
    }
  }
  const startsIt = (row) => terms.some((term) => row.name.search(term.pattern) === 0);
  const hasIt = (row) => terms.every((term) => term.pattern.test(row.name));
  const rank = (row) => [!hasIt(row), !startsIt(row), row.name.split("-").length];
  return { named: sortedBy(named, rank), described, partly: ranked(partly) };
}
