// The rows: features, their instructions, and the forms of those.

class Row {
  #children;
  #unlike;

  // `kind` is also the row's key in a link. Its cells sum up `forms`, and it opens to `listed`.
  // Only a whole feature has a `core`.
  constructor(kind, name, forms, parent, details = {}) {
    Object.assign(this, { kind, name, forms, parent, listed: forms, total: forms.length }, details);
    this.level = parent ? parent.level + 1 : 1;
  }

  // The same row, with cells that sum up only these forms.
  narrowedTo(forms, details) {
    return this.#with({ forms, listed: forms, core: undefined, typical: undefined, ...details });
  }

  // The same row with the same cells, opening to only these forms.
  listing(listed, details) {
    return this.#with({ listed, ...details });
  }

  #with(changes) {
    return new Row(this.kind, this.name, this.forms, this.parent, { ...this, ...changes });
  }

  get children() {
    if (this.kind === "form") return [];
    this.#children ??=
      this.kind === "feature"
        ? instructionRows(this.listed, this)
        : this.listed.map((form) => new Row("form", data.forms[form], [form], this));
    return this.#children;
  }

  // One form for each different thing that the table says of the row's forms.
  get unlike() {
    this.#unlike ??= distinctBy(this.forms, (form) => claims.of_forms[form]);
    return this.#unlike;
  }

  get path() {
    return [...(this.parent?.path ?? []), this];
  }

  // A comparison can show a feature twice, and `change` tells the two rows apart.
  get address() {
    const steps = Object.fromEntries(this.path.map((row) => [row.kind, row.name]));
    return { change: this.path[0].change, ...steps };
  }

  get key() {
    return JSON.stringify(this.address);
  }
}

function instructionRows(forms, parent, details) {
  return [...grouped(forms, (form) => instructionOf[form])].map(
    ([{ name, syntax, forms: total }, members]) =>
      new Row("instruction", name, members, parent, { summary: syntax, total, ...details }),
  );
}

const features = data.features.map(
  ({ name, forms, ...details }, feature) =>
    new Row("feature", name, decodeRuns(forms), null, { ...details, feature }),
);

function featureNamed(name) {
  const wanted = name.toLowerCase();
  return features.find((row) => [row.name, ...row.aliases].some((n) => n.toLowerCase() === wanted));
}

function topRows() {
  const inFeature = new Set(features.flatMap((row) => row.forms));
  const rest = listedForms.filter((form) => !inFeature.has(form));
  const groupOf = (form) => (claims.of_forms[form] ? "Other forms" : "Not in the table");
  const others = [...grouped(rest, groupOf)];
  return [...features, ...others.flatMap(([group, of]) => instructionRows(of, null, { group }))];
}

const roots = topRows();

// Enough of a row to ask what the table says of one form.
function loneForm(form) {
  return new Row("form", data.forms[form], [form]);
}

// A form as a row by itself, which says where the form belongs.
function formRow(form) {
  const owners = features.filter((row) => row.forms.includes(form));
  const [smallest] = sortedBy(owners, (row) => [row.forms.length]);
  const summary = smallest ? `${smallest.name}: ${smallest.summary}` : instructionOf[form].syntax;
  return new Row("form", data.forms[form], [form], null, { summary });
}

// A link may omit its row's parents. It then leads to that row in the smallest feature.
function findRow(address, tops) {
  const kinds = ["feature", "instruction", "form"].filter((kind) => address[kind]);
  const form = formOf.get(address.form);
  const search = (rows) =>
    rows
      .filter((row) => (address[row.kind] || row.name) === row.name)
      .filter((row) => row.kind === "feature" || row.parent || !address.feature)
      .filter((row) => !address.form || row.listed.includes(form))
      .flatMap((row) => (row.kind === kinds.at(-1) ? [row] : search(row.children)));
  const rank = ({ level, path: [top] }) => [top.change !== address.change, level, top.total];
  return sortedBy(kinds.length ? search(tops) : [], rank)[0];
}
