// Answer a search: the rows, under their headings, and remarks on how the text was understood.

const MOST_PIECES = 30;
const LONGEST_WORD = 300;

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
    if (isError(text)) this.#findErrors(PtxasError.allIn(text));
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
    const others = errors.filter((error) => error.subject && !error.forms.length);
    for (const error of this.#firstOf(
      distinctBy(others, (it) => it.subject),
      "error",
    )) {
      this.remarks.push(error.doubt);
      this.#findWords(this.#placesAmong(error.subject.toLowerCase().split(" ")).rest);
    }
    if (forms.length || others.length) return;
    this.remarks.push(remarkOnErrorWithoutSubject(this.refusedOn));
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
    const { gpus, toolkit, rest } = this.#placesAmong(words);
    Object.assign(this, { gpus, toolkit });
    if (statements.length) this.#findStatements(statements, rest);
    else if (rest.length) this.#findWords(rest);
    else if (words.length) this.sections = undefined;
    if (!this.isEmpty || this.remarks.length) return;
    const asked = quoted(rest.join(" ") || text);
    this.remarks.push(warning(`This page has nothing that matches ${asked}.`));
  }

  #findStatements(statements, ignored) {
    const keyOf = ({ opcode, operands }) => `${opcode} ${operands?.map(operandKind)}`;
    const unlike = this.#firstOf(distinctBy(statements, keyOf), "statement");
    for (const statement of unlike) this.#answer(readStatement(statement));
    this.#ignore(ignored);
    if (this.isEmpty || !statements.some(({ operands }) => operands)) return;
    const command = code("capmatrix explain");
    this.remarks.push(
      note("Operands are only counted here. ", command, " also checks their kinds."),
    );
  }

  #findWords(words) {
    if (!words.length) return;
    const isNamed = this.#findName(words);
    const [first, ...others] = words;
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

  // A feature, a topic or an entry of the table, given in full.
  #findName(words) {
    const [spaced, joined] = [words.join(" "), words.join("-")];
    const [feature, topic] = [featureNamed(joined) ?? featureNamed(spaced), topicNamed(joined)];
    if (feature) this.#add("Best match", [feature]);
    if (topic) this.#add(`${topic.words[0]}: ${topic.summary}`, topic.features.map(featureNamed));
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
