// The panel of a cell: how to use it, its requirement, evidence, machines and diagnostics.

const NOTES_SHOWN = 12;
const GAPS_SHOWN = 3;
const TOPICS = ["contradicted", "warning", "executed", "observed", "not assembled", "not executed"];

class Detail {
  // `linkTo` gives the address of a row's cell.
  constructor({ view, gpus }, row, column, linkTo, close) {
    Object.assign(this, { view, gpus, row, column, linkTo, close });
    this.target = columns[column].target;
    this.cell = view.cell(row, column);
    this.basis = view.basis(row, column);
  }

  elements() {
    const { view, row, column, cell } = this;
    const part = (title, content) =>
      content.childElementCount && element("section", {}, element("h3", {}, title), content);
    const nights = nightsOfCell(row.forms, this.target, view);
    const parts = [
      isSupported(cell) && part("To use it", factList(usageFacts(view, row, column, cell))),
      cell.support === "unsupported" &&
        part("What would work", factList(remedyFacts(view, row, column, cell, this.linkTo))),
      part("The table", factList(this.#claims())),
      view.toolkits.length && part("Evidence", factList(this.#evidence())),
      part(`The last ${counted(dates.length, "night")}`, factList(nights)),
      part("Diagnostics and notes", element("ul", { class: "notes" }, ...this.#notes())),
    ];
    if (cell.evidence === "contradicted") parts.unshift(parts.pop());
    return [...this.#header(), element("div", { class: "parts" }, ...parts)];
  }

  #header() {
    const { row, cell, target } = this;
    const close = element("button", { type: "button" }, "Close");
    close.addEventListener("click", this.close);
    const address = () => new URL(this.linkTo(row, target), location.href).href;
    const names = inWords(productNames(columns[this.column], this.gpus));
    const title = element("h2", { id: "detail-title" }, code(row.name), ` on ${target}`);
    const mark = element("span", { class: cellClasses(cell), "aria-hidden": true });
    const gpus = names && element("span", { class: "muted" }, ` · a target of the ${names}`);
    return [
      element("header", {}, title, element("div", {}, copyButton("Copy link", address), close)),
      element(
        "p",
        { class: "verdict" },
        mark,
        element("span", {}, this.#scope(), cellWords(cell), gpus),
      ),
    ];
  }

  #formLink(form) {
    const link = this.linkTo(this.row, this.target, data.forms[form]);
    return element("a", { href: link }, code(data.forms[form]));
  }

  #examples(forms) {
    const others = forms.length > 1 && ` and ${counted(forms.length - 1, "other form")}`;
    return [this.#formLink(forms[0]), others];
  }

  #claims() {
    const { view, row, column, basis } = this;
    const { syntax, manual } = instructionOf[basis[0]];
    const stated = row.core ? [view.claimOfFeature(row)] : basis.map((form) => view.claim(form));
    const needs = distinct(stated.map((claim) => claim?.requirement));
    const others = needs.length > 1 && ` (its forms have ${needs.length} requirements)`;
    return [
      row.kind === "feature" ? ["Feature", row.summary] : ["Syntax", syntax && code(syntax)],
      ["Forms", ...this.#forms()],
      ["Needs", needs[0] ?? "the table lacks it", others],
      ["Target", !view.newest[column] && `not built with this choice of toolkit (${view.label})`],
      ...(stated.length > 1 ? [] : (stated[0]?.remarks ?? [])),
      ["Becomes", ...this.#lowering()],
      ["Core", ...(row.core ? this.#examples(row.core) : [])],
      ...this.#gaps(),
      ["Manual", manual && element("a", { href: manual, rel: "noreferrer" }, "PTX ISA")],
    ];
  }

  // A cell that is about only some of a feature or an instruction must not seem to be about all.
  #scope() {
    const { forms, total } = this.row;
    const count = `${forms.length.toLocaleString("en")} of its ${counted(total, "form")}`;
    return forms.length < total && element("b", {}, `${count}: `);
  }

  #forms() {
    const { kind, forms, total } = this.row;
    const unlisted = "this one is legal, but not among the forms that this page lists";
    if (kind === "form") return [!isListed(forms[0]) && unlisted];
    return forms.length < total ? this.#examples(forms) : [];
  }

  // The worst lowering among the row's forms. If they differ, it also names a form that has it.
  #lowering() {
    const { view, row, column, cell, basis } = this;
    const forms = view.qualityForms(row, basis, column);
    const worst = cell.quality && forms.find((form) => view.quality(form, column) === cell.quality);
    if (worst === undefined) return [];
    const { text } = view.becomes(worst, column);
    const isGeneral = basis.every((form) => view.becomes(form, column)?.text === text);
    return isGeneral ? [text] : [`${text}, for `, this.#formLink(worst)];
  }

  #gaps() {
    const { view, row, column, cell } = this;
    if (!isSupported(cell)) return [];
    const missing = view.missing(row.forms, column, cell.last ?? view.newest[column]);
    const gaps = [...grouped(missing, (form) => view.claim(form).requirement)];
    const rest = gaps.slice(GAPS_SHOWN).flatMap(([, forms]) => forms);
    return [
      ...gaps
        .slice(0, GAPS_SHOWN)
        .map(([needs, forms]) => ["Missing", ...this.#examples(forms), `: ${needs}`]),
      ["Missing", rest.length && counted(rest.length, "more form")],
    ];
  }

  #evidence() {
    const { view, row, column } = this;
    const kinds = grouped(row.forms, (form) => view.evidence(form, column));
    const tally = [...kinds].map(([kind, forms]) => `${forms.length.toLocaleString("en")} ${kind}`);
    const seen = grouped(view.toolkits, (toolkit) => this.#seenBy(toolkit));
    seen.delete("");
    const toolkits = [...seen.values()].flat();
    const machines = observations.machines.filter((machine) =>
      machine.toolkits.some((version) => toolkits.includes(version)),
    );
    const machineNames = machines.map((machine) => machine.name).join(", ");
    const isWeakest = isSupported(this.cell) && this.cell.evidence !== "contradicted";
    const rule = `as its weakest ${row.core ? "core" : "supported"} form`;
    return [
      ["Forms", row.kind !== "form" && tally.join(", ")],
      ["Cell", row.kind !== "form" && isWeakest && rule],
      ...[...seen].map(([words, versions]) => [
        "ptxas",
        element("b", {}, versions.join(", ")),
        `: ${words}`,
      ]),
      ["ptxas", !seen.size && "no evidence"],
      [machines.length > 1 ? "Machines" : "Machine", machineNames],
    ];
  }

  // A toolkit's evidence: each version tried if the row has one form, or else a count of each kind.
  #seenBy(toolkit) {
    const rows = observations.of_forms[toolkit];
    const seenOf = (form) => observations.seen[observations.rows[rows?.[form] ?? 0][this.column]];
    if (this.row.forms.length === 1) {
      const seen = seenOf(this.row.forms[0]);
      return seen.map(([kind, versions]) => `${kind} at PTX ${versions.join(", ")}`).join("; ");
    }
    const kinds = grouped(this.basis, (form) => seenOf(form).at(-1)?.[0]);
    const noun = this.row.core ? "core form" : "form";
    return Object.keys(BITS)
      .filter((kind) => kinds.has(kind))
      .map((kind) => `${counted(kinds.get(kind).length, noun)} ${kind}`)
      .join(", ");
  }

  // The row's forms that a note is about. A skip applies only to forms that lack that evidence.
  #formsOfNote(note) {
    const { view, column, basis } = this;
    const isSkip = note.topic.startsWith("not ");
    const named = note.forms === null ? null : new Set(formsOfSet(note.forms));
    const forms = (isSkip ? basis : this.row.forms).filter((form) => named?.has(form) ?? true);
    if (note.topic === "not assembled") {
      return forms.filter((form) => view.evidence(form, column) === "claimed");
    }
    if (note.topic !== "not executed") return forms;
    return forms.filter(
      (form) => view.support(form, column) === "supported" && !view.has(form, column, "executed"),
    );
  }

  // The same note from several toolkits is shown once.
  #notes() {
    const found = this.view.notes
      .filter((note) => (note.target ?? this.target) === this.target)
      .sort((left, right) => TOPICS.indexOf(left.topic) - TOPICS.indexOf(right.topic))
      .map((note) => ({ ...note, forms: this.#formsOfNote(note) }))
      .filter((note) => note.forms.length);
    const groups = [...grouped(found, (note) => [note.title, ...note.lines].join("\n")).values()];
    const items = groups.slice(0, NOTES_SHOWN).map((notes) => this.#note(notes));
    const rest = groups.length - items.length;
    return rest ? [...items, element("li", { class: "muted" }, `and ${rest} more`)] : items;
  }

  #note(notes) {
    const [{ topic, title, lines }] = notes;
    const forms = distinct(notes.flatMap((note) => note.forms));
    const unnamed = notes.map((note) => note.toolkit).filter((it) => it && !title.includes(it));
    const toolkits = distinct(unnamed).join(", ");
    const source = toolkits && element("span", { class: "muted" }, ` · ptxas ${toolkits}`);
    return element(
      "li",
      { "data-topic": topic },
      element("p", {}, title, source),
      this.row.kind !== "form" && element("p", { class: "muted" }, ...this.#examples(forms)),
      lines.length && element("pre", { tabindex: 0 }, lines.join("\n")),
    );
  }
}
