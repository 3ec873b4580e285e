// What the page can say of an opcode or a statement.

const MOST_SUGGESTIONS = 4;

// `exact` are the forms that it spells, and `reshaped` those with other operands. `unlisted` and
// `listed` have further modifiers.
function reading(fields) {
  return { exact: [], reshaped: [], unlisted: [], listed: [], remarks: [], ...fields };
}

function isDottedOpcode(text) {
  const words = wordsOf(text);
  const isOurs = !words[0] || firstWords.has(words[0]);
  return words.length > 1 && isOurs && /^[\w.:]+(?:\+[\w+=%.:-]+)?$/.test(text);
}

function leftOut(opcode) {
  return warning("This page leaves out ", code(opcode), ", so it cannot say where that works.");
}

function remarkOnIntrinsic(name) {
  const limit = "This page knows PTX, and not NVVM's intrinsics or MLIR's ops. Ask ";
  return warning(limit, code(`capmatrix explain ${name.slice(0, 120)}`), ".");
}

function isOfOtherPage(words) {
  const isKnown = words[0] ? firstWords.has(words[0]) : mnemonics.has(words.join("."));
  return (
    isKnown &&
    !syntaxes().some(({ start }) => start[0] === words[0] && (words[0] || start[1] === words[1]))
  );
}

function formsOfSpellings(spelled) {
  return distinct(spelled.map(({ syntax, values }) => syntax.form(values)));
}

// The special register that a form reads, as in `mov.u32+%laneid`.
function registerOf({ id }) {
  return /\+(%[^+]+)/.exec(id)?.[1];
}

function legalSpellings(words) {
  return spellings(words).filter(({ faults }) => !faults);
}

// The form that an id spells with its modifiers in any order, if the page has a verdict on it.
function formSpelled(id) {
  const tagsOf = (text) => text.toLowerCase().split("+").slice(1).sort().join();
  const spelled = legalSpellings(wordsOf(id)).filter((it) => tagsOf(it.id) === tagsOf(id));
  return formOf.get(id) ?? formsOfSpellings(spelled)[0];
}

// An opcode or a form's id, which may lack modifiers.
function readOpcode(text) {
  const words = wordsOf(text.replace(/\.+$/, ""));
  if (isOfOtherPage(words)) return reading({ remarks: [leftOut(text)] });
  if (text.includes("+")) {
    const form = formSpelled(text);
    if (form !== undefined) return reading({ exact: [form] });
    return reading({ remarks: [warning("This page has no form ", code(text), ".")] });
  }
  const legal = legalSpellings(words);
  const usual = legal.filter((it) => it === legal[0] || !registerOf(it));
  const [plainest, ...others] = formsOfSpellings(usual);
  if (legal.length && plainest === undefined) return reading({ remarks: [leftOut(text)] });
  const { listed, unlisted, isLeftOut } = completions(words);
  if (legal.length) {
    const longer = listed.filter((form) => wordsOfForm(form).length > words.length);
    const reshaped = others.filter((form) => form !== undefined);
    return reading({ exact: [plainest], reshaped, listed: longer });
  }
  if (listed.length || unlisted.length) {
    return reading({ listed, unlisted, remarks: incompleteness(text, words) });
  }
  if (isLeftOut) return reading({ remarks: [leftOut(text)] });
  return readUnfinished(text, words);
}

// Rows for a part of an opcode must not be taken to say that ptxas accepts it as it is.
function incompleteness(text, words) {
  if (!words[0] || mnemonics.has(words.join(".")) || words.length === 1) return [];
  const rows = " The rows are about the legal forms that have all of its words.";
  if (spellings(words).length) return [warning(code(text), " ", ...whyNoForm(words), rows)];
  return [note(code(text), " is not a whole opcode as it stands.", rows)];
}

// The start of a modifier, such as `.kind`, finds those that start so. In an opcode it only gets
// suggestions, since the rows of add.s8x4 would make add.s8 look supported.
function readUnfinished(text, words) {
  const finished = endings(words).map((ending) => words.with(-1, ending));
  const found = finished.map(completions);
  const listed = distinct(found.flatMap((it) => it.listed));
  if (!words[0] && listed.length) {
    return reading({
      listed,
      remarks: [note("These are the modifiers that start as ", code(text), " does.")],
    });
  }
  const meant = finished.filter((_, i) => found[i].listed.length + found[i].unlisted.length);
  const names = meant.slice(0, MOST_SUGGESTIONS).map((it) => it.join("."));
  const hint = names.length && ` Did you mean ${inWords(names, "or")}?`;
  return reading({ remarks: [warning(code(text), " ", ...whyNoForm(words), hint)] });
}

// A mnemonic and modifiers with spaces between them, in any order.
function readLooseWords(texts) {
  const words = texts.flatMap((text) => text.split(".")).filter(Boolean);
  if (!words.every(isPtxWord)) return reading();
  const starts = [...words.keys()].filter((at) => firstWords.has(words[at]));
  const opcodes = starts.map((at) => [words[at], ...words.toSpliced(at, 1)].join("."));
  const found = (opcodes.length ? opcodes : [`.${words.join(".")}`]).map(readOpcode);
  return found.find((it) => it.exact.length + it.listed.length + it.unlisted.length) ?? reading();
}

// A statement must be a whole, legal form. Its operands choose among that opcode's forms.
function readStatement({ opcode, operands }) {
  const words = wordsOf(opcode);
  if (isOfOtherPage(words)) return reading({ remarks: [leftOut(opcode)] });
  if (words[0] && !firstWords.has(words[0])) {
    return reading({ remarks: [warning("The table has no instruction ", code(words[0]), ".")] });
  }
  const legal = legalSpellings(words);
  // A directive's operands are too free to count.
  if (!words[0]) return { ...readOpcode(opcode), listed: [] };
  if (!legal.length && !operands) return readOpcode(opcode);
  if (!legal.length) return reading({ remarks: [warning(code(opcode), " ", ...whyNoForm(words))] });
  const isRead = (it) => operands?.includes(registerOf(it));
  const [reads, misread] = [legal.filter(isRead), spellings(words).find(isRead)];
  if (misread && !reads.length) {
    const fault = misread.syntax.fault(misread.values);
    return reading({ remarks: [warning(code(misread.id), ` is illegal: ${fault}.`)] });
  }
  const alike = reads.length ? reads : legal.filter((it) => it === legal[0] || !registerOf(it));
  const countOf = ({ syntax, values }) => syntax.operandCount(values);
  const fitting = alike.filter((it) => !operands || countOf(it) === operands.length);
  const exact = formsOfSpellings(fitting.length ? fitting : alike).filter((it) => it !== undefined);
  if (!exact.length) return reading({ remarks: [leftOut(opcode)] });
  if (fitting.length) return reading({ exact });
  const counts = inWords(
    sortedBy(distinct(alike.map(countOf)), (count) => [count]),
    "or",
  );
  const fault = ` takes ${counts} operands in the table, not ${operands.length}.`;
  return reading({ reshaped: exact, remarks: [warning(code(opcode), fault)] });
}
