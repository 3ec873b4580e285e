// Answer a search: the rows, under their headings, and remarks on how the text was understood.

const MOST_PIECES = 30;
const FILLERS = new Set([
  ..."a an the my is does do has have support supports supported work works".split(" "),
  ..."on in for with to of vs vs. versus gpu gpus target .target -arch".split(" "),
]);

class Search {
  // Undefined where the text asks for no rows in particular.
  sections;
  remarks = [];
  gpus = [];
  // A toolkit that the text names, and the target that an error in it names.
  toolkit;
  refusedOn;
  #shown = new Set();

  constructor(text) {
    this.text = text.trim();
    if (!this.text) return;
    this.sections = [];
    // ptxas's own name for something can be a phrase, such as "WMMA with fp64 types".
    const phrase = this.text.replace(/^['"‘“`]|['"’”`]$/g, "");
    if (/[ /]/.test(phrase)) {
      this.#add("By ptxas's name for it", rowsWith(formsCalled(phrase)));
    }
    if (this.isEmpty) this.#find(readPaste(text));
  }

  #find({ errors, statements, words }) {
    const rest = this.#withoutPlaces(words);
    if (errors.length) this.#findErrors(errors);
    else if (statements.length) this.#findStatements(statements, rest);
    else if (rest.length) this.#findWords(rest);
    else if (words.length) this.sections = undefined;
    if (this.isEmpty && !this.remarks.length) {
      this.remarks.push(
        warning(`This page has nothing that matches ${quoted(rest.join(" ") || this.text)}.`),
      );
    }
  }

  get isEmpty() {
    return this.sections?.length === 0;
  }

  // Take out the GPUs and the toolkit, and the little words around them.
  #withoutPlaces(words) {
    const text = words
      .join(" ")
      .replace(/(?:cuda|ptxas|toolkit) ?(\d+\.\d[\d.]*)/, (_, release) => {
        this.toolkit = release;
        return "";
      });
    // A line of nvidia-smi or lspci has more than the name.
    const line = text.includes(":") && gpuNamed(text);
    const spaced = text
      .replace(/-arch=|(?<=\d)\/(?=\w)/g, " ")
      .split(" ")
      .filter(Boolean);
    const { gpus, rest } = line ? { gpus: [line], rest: [] } : gpusAmong(spaced, isPtxWord);
    this.gpus = gpus;
    const isFiller = (word) => FILLERS.has(word) || (gpus.length > 1 && /^(?:and|or)$/.test(word));
    const telling = rest.filter((word) => !isFiller(word));
    return telling.length || gpus.length || this.toolkit ? telling : rest;
  }

  // A row is shown once, under the first heading that has it.
  #add(title, rows) {
    const fresh = rows.filter((row) => !this.#shown.has(row.key) && this.#shown.add(row.key));
    const section = this.sections.find((it) => it.title === title);
    if (section) section.rows.push(...fresh);
    else if (fresh.length) this.sections.push({ title, rows: fresh });
  }

  #remark(reading) {
    this.remarks.push(...reading.remarks);
    this.#addForms(reading);
  }

  #addForms({ exact, reshaped, unlisted, listed }) {
    this.#add("Exact match", exact.map(formRow));
    this.#add("With other operands", reshaped.map(formRow));
    this.#add("The plainest matching forms", unlisted.map(formRow));
    this.#add(exact.length ? "With more modifiers" : "With matching forms", rowsWith(listed));
  }

  #findErrors(errors) {
    const known = errors.map(formsRefusedIn);
    const forms = distinct(known.flat());
    this.refusedOn = errors.find((error) => error.target)?.target;
    this.#add("What ptxas refused", rowsWith(forms));
    const needs = distinct(forms.map((form) => viewAt(0).claim(form).requirement));
    const where = this.refusedOn ? ` on ${this.refusedOn}` : "";
    if (needs.length === 1)
      this.remarks.push(note(`What ptxas refused${where} needs ${needs[0]}.`));
    const others = errors.filter((error, i) => error.subject && !known[i].length);
    for (const [subject, [error]] of [...grouped(others, (it) => it.subject)].slice(
      0,
      MOST_PIECES,
    )) {
      this.remarks.push(remarkOnOtherError(error));
      this.#findWords(
        subject
          .toLowerCase()
          .split(" ")
          .filter((word) => !FILLERS.has(word)),
      );
    }
    if (!forms.length && !others.length)
      this.remarks.push(remarkOnErrorWithoutSubject(this.refusedOn));
  }

  #findStatements(statements, ignored) {
    const unlike = [...grouped(statements, JSON.stringify).values()].map(([first]) => first);
    for (const statement of unlike.slice(0, MOST_PIECES)) this.#remark(readStatement(statement));
    if (unlike.length > MOST_PIECES) {
      this.remarks.push(
        warning(
          `Only the first ${MOST_PIECES} statements were read. `,
          code("capmatrix scan"),
          " reads whole files.",
        ),
      );
    }
    if (ignored.length)
      this.remarks.push(warning(`The search ignored ${quoted(ignored.join(" "))}.`));
    if (this.isEmpty || !unlike.some(({ operands }) => operands)) return;
    this.remarks.push(
      note(
        "Operands are only counted here. ",
        code("capmatrix explain"),
        " also checks their types and values.",
      ),
    );
  }

  #findWords(words) {
    const isNamed = this.#findName(words);
    const [first, ...others] = words;
    if (!others.length && isDottedOpcode(first)) {
      const reading = readOpcode(first);
      return isNamed ? this.#addForms(reading) : this.#remark(reading);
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
      const forms = listedForms.filter((form) => instructionOf[form].name === joined);
      this.#add("Best match", instructionRows(forms, null));
    }
    return !this.isEmpty;
  }

  // The last resorts: an opcode before words that may be operands, or letters inside of words.
  #findAnything([first, ...others]) {
    if (isDottedOpcode(first)) {
      this.remarks.push(warning(`The search ignored ${quoted(others.join(" "))}.`));
      return this.#remark(readOpcode(first));
    }
    if (!others.length && firstWords.has(first)) return this.#remark(readOpcode(first));
    this.#add("By ptxas's name for it", rowsWith(formsCalled([first, ...others].join(" "))));
    this.#add("With these letters", Object.values(matchesOf([first, ...others], true)).flat());
  }
}
