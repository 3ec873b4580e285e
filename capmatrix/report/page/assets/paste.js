// Take apart what was typed or pasted: inline asm, PTX statements or plain words.

const LITERAL_OR_NOT = /"((?:[^"\\]|\\.)*)"?|([^"]+)/g;
const BEFORE_OPCODE = /[{}]|@!? ?[\w%$]+|[\w$%=]+:(?!:)/g;

function straightened(text) {
  return text.replace(/[‘’]/g, "'").replace(/[“”]/g, '"').replace(/\s+/g, " ").trim();
}

// `statements` has an opcode and its operands for each statement, and `words` has all else.
function readPaste(text) {
  const source = unquoted(text.replace(/\bR"\((.*?)\)"/g, '"$1"')).replace(
    /\/\*.*?\*\/|\/\/[^\n]*/g,
    " ",
  );
  const pieces = straightened(source).split(";");
  const read = pieces.map((piece, i) => readPiece(piece, i < pieces.length - 1));
  const statements = read.flatMap(({ statement }) => statement ?? []);
  // A block of inline asm often declares a register for its own use.
  const telling = statements.filter(({ opcode }) => opcode !== ".reg");
  const words = read.flatMap(({ rest }) => rest.toLowerCase().match(/[^\s,?!]+/g) ?? []);
  return { statements: telling.length ? telling : statements, words };
}

// The text of C string literals, without the constraints that follow them in an asm statement.
function unquoted(text) {
  if (!text.includes('"')) return text.replace(/['`]/g, " ");
  let [result, isAfterLiteral, inConstraints] = ["", false, false];
  for (const [, literal, other] of text.matchAll(LITERAL_OR_NOT)) {
    if (other === undefined) {
      isAfterLiteral = true;
      if (!inConstraints) result += literal.replace(/\\(n|0A)/g, "\n").replace(/\\(09|.)/g, " ");
    } else if (isAfterLiteral && other.includes(";")) {
      [isAfterLiteral, inConstraints] = [false, false];
      result += `;${plainWords(other.split(";").at(-1))}`;
    } else if (isAfterLiteral && /^\s*[:,]/.test(other.replace(/\/\*.*?\*\//g, ""))) {
      inConstraints = true;
    } else if (!inConstraints) {
      result += plainWords(other);
    }
  }
  return result.replaceAll("%%", "%");
}

// Text beside a literal is kept only if it may be more of the question, such as a GPU's name.
function plainWords(text) {
  return /^[\w .-]+$/.test(text) && text.trim() && !/\basm\b/.test(text) ? text : "";
}

// The statement in some text between semicolons, if it has one, and the rest of the text.
function readPiece(piece, isEnded) {
  const tokens = [...piece.matchAll(/(?<![\w%$@!.:+=-])\.?[a-z][\w:.]*/gi)];
  const beforeOf = (token) => piece.slice(0, token.index).replace(BEFORE_OPCODE, " ").trim();
  const isCode = isEnded || /@|[%$]\d/.test(piece);
  const isOpcode = (token) => {
    const [first, second] = wordsOf(token[0]);
    if (!first) return mnemonics.has(`.${second}`) && !beforeOf(token) && token[0] === `.${second}`;
    // Without a dot, `and` or `set` may be English.
    return second
      ? firstWords.has(first) || isCode
      : firstWords.has(first) && isCode && !beforeOf(token);
  };
  const token = tokens.find(isOpcode);
  if (!token) return { rest: isCode ? piece.replace(BEFORE_OPCODE, " ") : piece };
  const operands = piece.slice(token.index + token[0].length).trim();
  const isStatement = isCode || /[,[{%]|^\d{1,3}$|\.\.\.|…/.test(operands);
  if (!isStatement || /^[+,]/.test(operands)) return { rest: piece };
  const statement = { opcode: token[0].replace(/\.+$/, ""), operands: operandsIn(operands) };
  return { statement, rest: beforeOf(token) };
}

// Brackets count as one operand, and `d|p` as two. Undefined if they are not all there.
function operandsIn(text) {
  let flat = text;
  for (let depth = 0; depth < 4; depth++) flat = flat.replace(/[[{(][^[\]{}()]*[\]})]/g, "_");
  const operands = flat.split(/[,|]/).map((operand) => operand.trim());
  return /\.\.\.|…|[[{(]/.test(flat) || !operands.at(-1) ? undefined : operands;
}

// An operand without its register's number, so that statements that differ only in that are one.
function operandKind(operand) {
  return operand.replace(/^%?[a-z]{0,2}\d+$/, "");
}
