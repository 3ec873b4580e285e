// Read and write the part of the address after the #.

const FILTERS = ["q", "gpu", "toolkit", "evidence", "a", "b", "versions"];
const PLACES = ["change", "feature", "instruction", "form", "target"];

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

// A link's `filters` as the controls have them, and its `place`. Whatever the page lacks is left
// out of those, and named in `remarks`.
class Address {
  remarks = [];

  // `choices` gives the values that a control can have.
  constructor(hash, choices) {
    const asked = Object.fromEntries(new URLSearchParams(hash.slice(1)));
    const unknown = Object.keys(asked).filter(
      (key) => ![...FILTERS, ...PLACES, "generation"].includes(key),
    );
    if (unknown.length) {
      const known = [...FILTERS, ...PLACES.slice(1)];
      this.#warn(
        `The link's ${inWords(unknown.map(quoted))} means nothing here. Its keys can be ${inWords(known)}.`,
      );
    }
    const choice = (key) => this.#choice(key, asked[key], choices(key));
    this.filters = {
      q: asked.q,
      gpu: this.#gpus([asked.gpu, asked.generation].filter(Boolean).join()),
      toolkit: this.#toolkit(asked.toolkit),
      evidence: choice("evidence"),
      a: this.#target(asked.a),
      b: this.#target(asked.b),
      versions: choice("versions"),
    };
    const { change, feature, instruction, form } = asked;
    // In a link, a + that is not written as %2B arrives as a space.
    const spelled =
      form && (formOf.has(form) ? form : data.forms[formSpelled(form.trim().replaceAll(" ", "+"))]);
    this.place = {
      change,
      instruction,
      feature: feature && (featureNamed(feature)?.name ?? feature),
      form: spelled ?? form,
    };
    this.target = this.#target(asked.target);
  }

  #warn(text) {
    this.remarks.push(warning(text));
  }

  #choice(key, value, known) {
    if (!value || known.includes(value.toLowerCase())) return value?.toLowerCase();
    if (value.toLowerCase() === "cuda" && key === "versions") return undefined;
    this.#warn(
      `This page cannot show ${key} ${quoted(value)}, only ${inWords(known.filter(Boolean), "or")}.`,
    );
  }

  #gpus(list) {
    const names = list
      .split(",")
      .map((name) => name.trim())
      .filter(Boolean);
    for (const name of names.filter((it) => !gpuNamed(it))) {
      this.#warn(
        `This page knows no GPU called ${quoted(name)}. A compute capability such as 9.0 will do.`,
      );
    }
    return names.filter(gpuNamed).join();
  }

  #toolkit(name) {
    const view = name ? viewNamed(name) : undefined;
    if (name && !view) this.remarks.push(lackingToolkit(name));
    const isOtherBuild =
      view?.toolkits.length && /\d\.\d+\.\d/.test(name) && !name.endsWith(view.name);
    if (isOtherBuild)
      this.#warn(
        `This page has no toolkit ${quoted(name)}. It shows ${view.name}, of the same release.`,
      );
    return view?.name;
  }

  #target(name) {
    const target = name ? targetNamed(name) : undefined;
    if (name && !target) {
      const isGroup = distinct(gpuNamed(name)?.columns.map((it) => columns[it].number)).length > 1;
      this.#warn(
        isGroup
          ? `${quoted(name)} stands for several GPUs, where the link needs one.`
          : `This page has no target ${quoted(name)}.`,
      );
    }
    return target;
  }

  // The row that the link leads to. It need not be among `tops`, nor listed at all.
  rowAmong(tops) {
    const { feature, instruction, form } = this.place;
    const found = findRow(this.place, tops) ?? findRow(this.place, roots);
    const asked = form || instruction || feature;
    if (found || !asked) return found;
    if (formOf.has(form) && !feature && !instruction) return formRow(formOf.get(form));
    const within = [feature, instruction].filter((name) => name && name !== asked);
    this.#warn(
      `This page has no row ${quoted(asked)}${within.length ? ` under ${quoted(within.join(", "))}` : ""}.`,
    );
  }
}
