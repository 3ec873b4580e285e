// ptxas's errors, and the forms that they are about.

const ERROR_START = /\b(?:error|fatal|warning)\s*:/i;
const ERROR_WORDS =
  /\b(?:feature|instruction:?|modifier) '|' (?:requires|not supported)|ptxas \w* ?:/i;
const AT_RUN_TIME = /no kernel image|unsupported toolchain|illegal instruction was/i;
const REFUSED_NAME = /'(.+?)' (?:requires|not supported|cannot)/;
const QUOTED_WORD = /'(?!sm_|compute_)((?:[.%]?[a-z]|\.\d)[^']*)'/gi;

function isError(text) {
  return [ERROR_START, ERROR_WORDS, AT_RUN_TIME].some((pattern) => pattern.test(text));
}

// The index of refusals has one form for all of an instruction's forms that need the same. This
// gives the others back, as far as they share the words of ptxas's name for them.
function withTheirLike(samples, name) {
  if (!samples.length) return [];
  const named = (name ?? "").toLowerCase().split(/[^\w:%]+/);
  const words = (form) => data.forms[form].toLowerCase().split(/[.+]/);
  const kindOf = (form) => {
    const { releases } = claims.profiles[claims.of_forms[form]];
    const { requirement, is_undefined } = viewAt(0).claim(form);
    return [releases, requirement, is_undefined].join();
  };
  return samples.flatMap((sample) => {
    const [kind, shared] = [kindOf(sample), words(sample).filter((word) => named.includes(word))];
    const isLike = (form) =>
      kindOf(form) === kind && shared.every((it) => words(form).includes(it));
    return formsByInstruction().get(instructionOf[sample]).filter(isLike);
  });
}

// The forms that draw those of ptxas's messages that `isWanted` takes, given each with its name.
function formsRefused(isWanted) {
  const forms = data.refusals.flatMap(([name, messages]) => {
    const wanted = Object.keys(messages).filter((message) => isWanted(message, name));
    return withTheirLike(distinct(wanted.flatMap((message) => messages[message])), name);
  });
  return distinct(forms);
}

function formsCalled(name) {
  const wanted = name.toLowerCase().trim();
  return formsRefused((_, called) => called?.toLowerCase().trim() === wanted);
}

class PtxasError {
  // `forms` are those that draw the error, if the page knows it. `subject` is what the error
  // quotes, as a modifier with its instruction if it names both.
  constructor(text) {
    const number = /'(?:sm|compute)_(\d+[af]?)'/.exec(text)?.[1];
    const quotes = text.replace(/option '[^']*'|\{.*?\}/g, "").matchAll(QUOTED_WORD);
    const [first, second] = [...quotes].map(([, word]) => word);
    const isPair = second && first.startsWith(".") && /(?:on|instruction) '(?!sm_)[a-z]/.test(text);
    this.text = text;
    this.target = number && `sm_${number}`;
    this.subject = isPair ? second + first : first;
    this.forms = this.#refused(isPair ? undefined : REFUSED_NAME.exec(text)?.[1]);
  }

  static allIn(text) {
    // What follows a message is the next one's file and line.
    const parts = text.split(ERROR_START).map((part) => part.replace(/, line \d+/g, ""));
    return distinct(parts).map((part) => new PtxasError(part));
  }

  // ptxas has one name for forms that need different things, so those that the refused target
  // lacks are preferred.
  #refused(name) {
    const message = this.text.replace(/'sm_\d+[af]?'/g, "'sm_*'");
    const drawing = formsRefused((known) => message.includes(known));
    const forms = drawing.length || !name ? drawing : formsCalled(name);
    const column = columnOf.get(this.target);
    const isLacking = (form) => !releasesOf(loneForm(form), column).length;
    const lacking = column === undefined ? [] : forms.filter(isLacking);
    return lacking.length ? lacking : forms;
  }

  // For an error that has a subject but no forms.
  get doubt() {
    const subject = code(this.subject);
    if (/Unknown (?:modifier|symbol)|any known instruction/.test(this.text)) {
      return note(
        "That ptxas does not know ",
        subject,
        ". It is misspelled, or needs a newer one.",
      );
    }
    const limit = "Any rows show only where that works when it is written correctly.";
    return warning("This page does not have that error about ", subject, `. ${limit}`);
  }
}

function remarksOnRefusal(forms, target) {
  const needs = distinct(forms.map((form) => viewAt(0).claim(form).requirement));
  const where = target ? ` on ${target}` : "";
  return needs.length === 1 ? [note(`What ptxas refused${where} needs ${needs[0]}.`)] : [];
}

function remarkOnErrorWithoutSubject(target) {
  const column = columnOf.get(target);
  const builds = data.building[column] && `${target} takes ${builders(column)}. `;
  const command = code("capmatrix explain -");
  const more = " knows more errors, also those at run time, and reads whole logs.";
  return warning("This error names no instruction. ", builds, command, more);
}
