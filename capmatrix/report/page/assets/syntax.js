// One instruction's axes and rules. A form's `values` are a value or null for each axis.

const { grammar } = data;
const classOf = new Map(Object.entries(grammar.classes).map(([k, v]) => [k.toLowerCase(), v]));
const REPEATABLE = grammar.repeatable.map((word) => word.toLowerCase());

function holds(condition = [], values) {
  return condition.every(([axis, allowed]) => allowed.includes(values[axis]));
}

// The axes whose values a rule does not allow together. One without a value yet breaks no rule.
function brokenAxes({ when = [], allowed = [], same = [], together = [] }, values) {
  if (!holds(when, values)) return undefined;
  const decided = (axes) => axes.map((axis) => values[axis]).filter((it) => it !== undefined);
  const wrong = allowed.find(
    ([axis, of]) => values[axis] !== undefined && !of.includes(values[axis]),
  );
  const axes =
    (wrong && [wrong[0]]) ||
    (same.length && distinct(decided(same)).length > 1 && same) ||
    (together.length && distinct(decided(together).map(Boolean)).length > 1 && together);
  return axes ? distinct([...when.map(([axis]) => axis), ...axes]) : undefined;
}

function product(lists) {
  const extend = (starts, list) => starts.flatMap((start) => list.map((it) => [...start, it]));
  return lists.reduce(extend, [[]]);
}

// Words are in lower case here, so that the search need not mind the case.
class Syntax {
  constructor(fields) {
    Object.assign(this, fields);
    this.start = this.mnemonic.toLowerCase().split(".");
    const modifiers = this.axes.slice(0, this.modifiers);
    const places = modifiers.flatMap(([, values], axis) =>
      values.filter(Boolean).map((value) => ({ axis, value })),
    );
    this.places = grouped(places, ({ value }) => value.toLowerCase());
  }

  begins(words) {
    return this.start.every((word, i) => words[i] === word);
  }

  knows(word) {
    return this.places.has(word) || this.start.includes(word, 1);
  }

  // Give each word after the mnemonic to the first free axis that has it, as `Opcodes` does.
  // Words of a class, such as the types, keep their order.
  assign(words) {
    const [values, reached, left] = [Array(this.modifiers).fill(null), new Map(), []];
    for (const word of words.slice(this.start.length)) {
      const [kind, places] = [classOf.get(word), this.places.get(word) ?? []];
      const place = places.find(({ axis }) => !values[axis] && axis >= (reached.get(kind) ?? 0));
      const isRepeated = places.some(({ axis, value }) => values[axis] === value);
      if (place) values[place.axis] = place.value;
      else if (!isRepeated || !REPEATABLE.includes(word)) left.push(word);
      if (place && kind) reached.set(kind, place.axis + 1);
    }
    const missing = this.axes.filter(([, of], axis) => values[axis] === null && !of.includes(null));
    return { values, left, missing, fits: !left.length && !missing.length };
  }

  // These modifiers with each shape of the operands, legal or not.
  shapes(modifiers) {
    const shapes = product(this.axes.slice(this.modifiers).map(([, values]) => values));
    return shapes.map((shape) => [...modifiers, ...shape]);
  }

  brokenRules(values) {
    return this.exclusions.filter((rule) => brokenAxes(rule, values));
  }

  // What is wrong with an illegal form.
  fault(values) {
    const axes = brokenAxes(this.brokenRules(values)[0], values);
    const word = (axis) => {
      const [[name], value] = [this.axes[axis], values[axis]];
      if (axis >= this.modifiers) return value === "present" ? name : `${name} = ${value}`;
      return values.filter((it) => it === value).length > 1 ? `${name} = ${value}` : `.${value}`;
    };
    const given = axes.filter((axis) => values[axis]).map(word);
    const absent = axes.filter((axis) => !values[axis]).map((axis) => this.axes[axis][0]);
    if (absent.length) return `${inWords(given, "with") ?? "it"} needs ${inWords(absent)}`;
    if (given.length === 1) return `it does not take ${given[0]}`;
    return `${given.at(-1)} does not go with ${inWords(given.slice(0, -1))}`;
  }

  // The quirks through which some releases overlook every rule that an illegal form breaks.
  waivers(values) {
    const byRule = this.brokenRules(values).map(({ waivers = [] }) =>
      waivers.filter(([when]) => holds(when, values)).map(([, quirk]) => quirk),
    );
    return byRule.every((quirks) => quirks.length) ? distinct(byRule.flat()) : [];
  }

  // For each way to place these words, the plainest legal form that has them.
  completions(words) {
    const left = [...words];
    for (const word of this.start.slice(1)) {
      if (left.includes(word)) left.splice(left.indexOf(word), 1);
    }
    if (left.length > this.modifiers) return [];
    return product(left.map((word) => this.places.get(word) ?? []))
      .filter((places) => distinct(places.map(({ axis }) => axis)).length === places.length)
      .map((places) => this.#plainest(places))
      .filter(Boolean);
  }

  #plainest(places) {
    const values = Array(this.axes.length).fill(undefined);
    for (const { axis, value } of places) values[axis] = value;
    // The required axes come first, so that a dead end shows before the options are tried.
    const open = [...values.keys()].filter((axis) => values[axis] === undefined);
    const order = sortedBy(open, (axis) => [this.axes[axis][1][0] === null]);
    const extend = (depth) => {
      if (this.exclusions.some((rule) => brokenAxes(rule, values))) return false;
      if (depth === order.length) return true;
      for (const value of this.axes[order[depth]][1]) {
        values[order[depth]] = value;
        if (extend(depth + 1)) return true;
      }
      values[order[depth]] = undefined;
      return false;
    };
    return extend(0) ? values : undefined;
  }

  id(values) {
    const opcode = [this.mnemonic, ...values.slice(0, this.modifiers).filter(Boolean)].join(".");
    const tag = (tags, i) =>
      tags[this.axes[this.modifiers + i][1].indexOf(values[this.modifiers + i])];
    return opcode + this.tags.map(tag).join("");
  }

  operandCount(values) {
    return this.operands.filter((condition) => holds(condition, values)).length;
  }

  // The index of a legal form, or undefined if this page has no verdict on it.
  form(values) {
    const id = this.id(values);
    if (formOf.has(id) || !this.sample) return formOf.get(id);
    const met = this.sample.conditions.flatMap((it, index) => (holds(it, values) ? index : []));
    return addForm(id, this.name, this.sample.profiles[met.join()]);
  }
}

const syntaxes = memoized(() => grammar.syntaxes.map((fields) => new Syntax(fields)));
