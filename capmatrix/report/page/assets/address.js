// Read and write the part of the address after the #.

const FILTERS = ["q", "gpu", "toolkit", "evidence", "a", "b", "versions"];
const PLACES = ["feature", "instruction", "form", "target"];
// Older links have `generation` for `gpu`, and a row of a comparison has `change`.
const OTHER_KEYS = ["generation", "change"];
const GPU_KEYS = ["gpu", "generation"];

function hashOf(state) {
  const pairs = Object.entries(state).filter(([, value]) => value);
  return `#${new URLSearchParams(pairs)}`;
}

// The column of a target in any spelling, or of a GPU's most capable target.
function targetNamed(name) {
  if (columnOf.has(name)) return name;
  const gpu = gpuNamed(name);
  const own = (gpu?.columns ?? []).map((column) => columns[column]);
  if (distinct(own.map((column) => column.number)).length !== 1) return undefined;
  if (gpu.name.startsWith("sm_")) return columnOf.has(gpu.name) ? gpu.name : undefined;
  return own.at(-1).target;
}

// The id of a form as the table spells it. A + that is not written as %2B arrives as a space.
function idNamed(name) {
  return formOf.has(name) ? name : data.forms[formSpelled(name.trim().replaceAll(" ", "+"))];
}

// A link's `filters` as the controls have them, its `place` and its `target`. Whatever the page
// lacks is left out of those, and named in `remarks`.
class Address {
  remarks = [];

  // `choices` gives the values that a control can have.
  constructor(hash, choices) {
    const pairs = new URLSearchParams(hash.slice(1));
    const asked = Object.fromEntries(pairs);
    const { change, feature, instruction, form } = asked;
    this.#checkKeys(Object.keys(asked));
    this.#checkRepeats(pairs);
    this.filters = {
      q: asked.q,
      gpu: this.#gpus(GPU_KEYS.flatMap((key) => pairs.getAll(key)).join()),
      toolkit: this.#toolkit(asked.toolkit),
      evidence: this.#choice("evidence", asked.evidence, choices("evidence")),
      a: this.#target(asked.a),
      b: this.#target(asked.b),
      versions: this.#choice("versions", asked.versions, ["cuda", ...choices("versions")]),
    };
    this.place = {
      change,
      feature: feature && (featureNamed(feature)?.name ?? feature),
      instruction,
      form: form && (idNamed(form) ?? form),
    };
    this.target = this.#target(asked.target);
  }

  #warn(...sentences) {
    this.remarks.push(warning(sentences.join(" ")));
  }

  #checkKeys(keys) {
    const known = [...FILTERS, ...PLACES];
    const unknown = keys.filter((key) => ![...known, ...OTHER_KEYS].includes(key)).map(quoted);
    if (!unknown.length) return;
    const verb = unknown.length > 1 ? "mean" : "means";
    this.#warn(
      `The link's ${inWords(unknown)} ${verb} nothing here.`,
      `Its keys can be ${inWords(known)}.`,
    );
  }

  #checkRepeats(pairs) {
    for (const key of [...FILTERS, ...PLACES].filter((it) => !GPU_KEYS.includes(it))) {
      const values = pairs.getAll(key);
      if (distinct(values).length < 2) continue;
      this.#warn(`The link has ${key} more than once. The page follows ${quoted(values.at(-1))}.`);
    }
  }

  #choice(key, value, known) {
    if (!value || known.includes(value.toLowerCase())) return value?.toLowerCase();
    const others = inWords(known.filter(Boolean), "or");
    this.#warn(`This page cannot show ${key} ${quoted(value)}, only ${others}.`);
  }

  #gpus(list) {
    const names = list.match(/[^,\s][^,]*/g) ?? [];
    for (const name of names.filter((it) => !gpuNamed(it))) {
      this.#warn(
        `This page knows no GPU called ${quoted(name)}.`,
        "A compute capability such as 9.0 will do.",
      );
    }
    return names.filter(gpuNamed).join();
  }

  #toolkit(name) {
    const view = name ? viewNamed(name) : undefined;
    if (name && !view) this.remarks.push(lackingToolkit(name));
    if (view?.toolkits.length && /\d\.\d+\.\d/.test(name) && !name.endsWith(view.name)) {
      this.#warn(
        `This page has no toolkit ${quoted(name)}.`,
        `It shows ${view.name}, of the same release.`,
      );
    }
    return view?.name;
  }

  #target(name) {
    const target = name ? targetNamed(name) : undefined;
    if (!name || target) return target;
    const numbers = distinct(gpuNamed(name)?.columns.map((column) => columns[column].number));
    if (numbers.length > 1) this.#warn(`${quoted(name)} is several GPUs, but the link needs one.`);
    else this.#warn(`This page has no target ${quoted(name)}.`);
  }

  // The row that the link leads to. It need not be among `tops`, nor listed at all.
  rowAmong(tops) {
    const { feature, instruction, form } = this.place;
    const found = findRow(this.place, tops) ?? findRow(this.place, roots);
    const asked = form || instruction || feature;
    if (found || !asked) return found;
    if (formOf.has(form) && !feature && !instruction) return formRow(formOf.get(form));
    const parents = [feature, instruction].filter((name) => name && name !== asked);
    const under = parents.length ? ` under ${quoted(parents.join(", "))}` : "";
    this.#warn(`This page has no row ${quoted(asked)}${under}.`);
  }
}
