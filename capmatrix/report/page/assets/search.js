// Answer a search: the rows, under their headings, and remarks on how the text was understood.

const MOST_PIECES = 30;
const LONGEST_WORD = 300;
const INTRINSIC = /\b(?:(?:llvm\.)?nvvm\.|int_nvvm_)\w[\w.]*/;

class Search {
  // Undefined where the text asks for no rows in particular.
  sections;
  remarks = [];
  gpus = [];
  // A toolkit that the text names, and the target that an error in it names.
  toolkit;
  refusedOn;
  #shown = new Set();

  constructor(typed) {
    this.typed = typed;
    const text = straightened(typed);
    if (!text) return;
    this.sections = [];
    // ptxas's own name for something can be a phrase, such as "WMMA with fp64 types".
    if (text.includes(" ")) this.#findPtxasName(text.replace(/^['"`]|['"`]$/g, ""));
    if (!this.isEmpty) return;
    // LLVM's `call` of an intrinsic must not be taken for PTX's.
    const intrinsic = !/\b(?:asm|ptxas)\b/.test(text) && INTRINSIC.exec(text)?.[0];
    if (intrinsic) this.remarks.push(remarkOnIntrinsic(intrinsic));
    else if (isError(text)) this.#findErrors(PtxasError.allIn(text));
    else this.#findPasted(text);
  }

  get isEmpty() {
    return this.sections?.length === 0;
  }

  // A row is shown once, under the first heading that has it.
  #add(title, rows) {
    const fresh = rows.filter((row) => !this.#shown.has(row.key) && this.#shown.add(row.key));
    const section = this.sections.find((it) => it.title === title);
    if (section) section.rows.push(...fresh);
    else if (fresh.length) this.sections.push({ title, rows: fresh });
  }

  #answer(reading) {
    this.remarks.push(...reading.remarks);
    this.#addForms(reading);
  }

  #addForms({ exact, reshaped, unlisted, listed }) {
    this.#add("Exact match", exact.map(formRow));
    this.#add("With other operands", reshaped.map(formRow));
    this.#add("The plainest matching forms", unlisted.map(formRow));
    this.#add(exact.length ? "With more modifiers" : "With matching forms", rowsWith(listed));
  }

  #findPtxasName(name) {
    this.#add("By ptxas's name for it", rowsWith(formsCalled(name)));
  }

  #findErrors(errors) {
    const forms = distinct(errors.flatMap((error) => error.forms));
    this.refusedOn = errors.find((error) => error.target)?.target;
    this.#add("What ptxas refused", rowsWith(forms));
    this.remarks.push(...remarksOnRefusal(forms, this.refusedOn));
    if (this.refusedOn && !columnOf.has(this.refusedOn)) {
      this.remarks.push(warning(`This page has no column for ${this.refusedOn}.`));
    }
    const others = errors.filter((error) => error.subject && !error.forms.length);
    for (const error of this.#firstOf(
      distinctBy(others, (it) => it.subject),
      "error",
    )) {
      this.remarks.push(error.doubt);
      this.#findWords(this.#placesAmong(error.subject.toLowerCase().split(" ")).rest);
    }
    if (!forms.length && !others.length) {
      return this.remarks.push(remarkOnErrorWithoutSubject(this.refusedOn));
    }
    // The first piece is what stands before the first message.
    const unread = errors.slice(1).filter((error) => !error.subject && !error.forms.length);
    this.#ignore(unread.map(({ text }) => text.trim()).filter((it) => it && !/aborted/.test(it)));
  }

  // A limit keeps the page quick, whatever is pasted.
  #firstOf(pieces, noun) {
    if (pieces.length > MOST_PIECES) {
      const all = counted(pieces.length, noun);
      this.remarks.push(warning(`The search read only the first ${MOST_PIECES} of ${all}.`));
    }
    return pieces.slice(0, MOST_PIECES);
  }

  #placesAmong(words) {
    return placesAmong(this.#firstOf(words, "word").map((word) => word.slice(0, LONGEST_WORD)));
  }

  #ignore(words) {
    if (words.length) this.remarks.push(warning(`The search ignored ${quoted(words.join(" "))}.`));
  }

  #findPasted(text) {
    const { statements, words } = readPaste(text);
    const { gpus, toolkit, rest, ignored } = this.#placesAmong(words);
    Object.assign(this, { gpus, toolkit });
    if (statements.length) this.#findStatements(statements);
    else if (rest.length) this.#findWords(rest);
    else if (words.length) this.sections = undefined;
    if (this.isEmpty && !this.remarks.length) this.#findParts(rest, text);
    this.#ignore(statements.length ? [...ignored, ...rest] : ignored);
  }

  // Where nothing matches all of the words, those that name a feature or a topic still have rows.
  #findParts(words, text) {
    this.#findEach(words);
    const asked = quoted(words.join(" ") || text);
    const rows = !this.isEmpty && " The rows are for single words of it.";
    this.remarks.push(warning(`This page has nothing that matches ${asked}.`, rows));
  }

  #findEach(words) {
    for (const word of words) this.#add(`For ${quoted(word)}`, featuresCalled(word));
  }

  #findStatements(statements) {
    const keyOf = ({ opcode, operands }) => `${opcode} ${operands?.map(operandKind)}`;
    const unlike = this.#firstOf(distinctBy(statements, keyOf), "statement");
    for (const statement of unlike) this.#answer(readStatement(statement));
    if (this.isEmpty || !statements.some(({ operands }) => operands)) return;
    const command = code("capmatrix explain");
    this.remarks.push(
      note("Operands are only counted here. ", command, " also checks their kinds and values."),
    );
  }

  #findWords(words) {
    if (!words.length) return;
    const isNamed = this.#findName(words);
    const [first, ...others] = words;
    if (!others.length && first.includes("*")) return this.#findPattern(first);
    if (others.length && words.every((word) => !word.startsWith(".") && isDottedOpcode(word))) {
      return words.forEach((word) => this.#answer(readOpcode(word)));
    }
    if (isListOfNames(words)) return this.#findEach(words);
    if (!others.length && isDottedOpcode(first)) {
      const reading = readOpcode(first);
      return isNamed ? this.#addForms(reading) : this.#answer(reading);
    }
    const { named, described, partly } = matchesOf(words, false);
    if (!others.length && firstWords.has(first)) this.#addForms(readOpcode(first));
    this.#add("By name", named);
    if (others.length) this.#addForms(readLooseWords(words));
    this.#add("By description", described);
    this.#add("With matching forms", partly);
    if (this.isEmpty) this.#findAnything(words);
  }

  // A star at the end stands for any modifiers, also those of forms that are not generated.
  #findPattern(pattern) {
    const start = pattern.slice(0, -1);
    if (start.endsWith(".") && isDottedOpcode(start)) return this.#findWords([start]);
    this.#add("With matching forms, of those that the page lists", rowsWith(formsLike(pattern)));
  }

  // A feature, a topic, a heading of the first view or an entry of the table, given in full.
  #findName(words) {
    const [spaced, joined] = [words.join(" "), words.join("-")];
    const [feature, topic] = [featureNamed(joined) ?? featureNamed(spaced), topicNamed(joined)];
    if (feature) this.#add("Best match", [feature]);
    if (topic) this.#add(`${topic.words[0]}: ${topic.summary}`, topic.features.map(featureNamed));
    for (const { title, rows } of byTopic(roots.filter((row) => isUnder(row, joined)))) {
      this.#add(title, rows);
    }
    if (!feature && joined.includes("-")) {
      const instruction = data.instructions.find(({ name }) => name === joined);
      this.#add("Best match", instructionRows(formsByInstruction().get(instruction) ?? [], null));
    }
    return !this.isEmpty;
  }

  // The last resorts: an opcode before words that may be operands, or letters inside of words.
  #findAnything([first, ...others]) {
    if (isDottedOpcode(first)) {
      this.#ignore(others);
      return this.#answer(readOpcode(first));
    }
    if (!others.length && firstWords.has(first)) return this.#answer(readOpcode(first));
    this.#findPtxasName([first, ...others].join(" "));
    this.#add("With these letters", Object.values(matchesOf([first, ...others], true)).flat());
  }
}
