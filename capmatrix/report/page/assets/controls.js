// The search box and the drop-down lists.

class Controls {
  form = document.getElementById("controls");
  fields = this.form.elements;
  // The GPU of a link, if the list does not have it by that name.
  #linkedGpu = new Option();

  constructor() {
    const { q, gpu, toolkit, a, b } = this.fields;
    toolkit.append(...data.views.map((view) => new Option(view.label, view.name)));
    for (const [label, members] of grouped([...columns.keys()], (it) => columns[it].generation)) {
      const group = (options) => element("optgroup", { label }, ...options);
      gpu.append(
        group(
          gpuOptions(
            label,
            members.map((column) => columns[column]),
          ),
        ),
      );
      for (const select of [a, b]) {
        select.append(group(members.map((it) => new Option(targetWords(it), columns[it].target))));
      }
    }
    q.addEventListener("paste", pasteLines);
  }

  choices(name) {
    return [...this.fields[name].options].map((option) => option.value);
  }

  read() {
    return Object.fromEntries(FILTERS.map((name) => [name, this.fields[name].value]));
  }

  write(filters) {
    this.#linkedGpu.remove();
    if (filters.gpu && !this.choices("gpu").includes(filters.gpu)) {
      Object.assign(this.#linkedGpu, {
        value: filters.gpu,
        text: filters.gpu.replaceAll(",", ", "),
      });
      this.fields.gpu.options[0].after(this.#linkedGpu);
    }
    for (const name of FILTERS) {
      const field = this.fields[name];
      field.value = filters[name] ?? "";
      if (field.selectedIndex === -1) field.selectedIndex = 0;
    }
  }
}

function gpuOptions(generation, members) {
  const options = [...grouped(members, gpuKey)].map(([key, [{ products, number }]]) => {
    const label = products.length ? `${products.join(", ")} (${capabilityOf(number)})` : key;
    return new Option(label, key);
  });
  return [new Option(`Any ${generation} GPU`, generation), ...options];
}

// The box holds one line. Joined as they are, the lines after a comment would be part of it.
function pasteLines(event) {
  const text = event.clipboardData.getData("text");
  if (!/\/\/.*\n/.test(text)) return;
  event.preventDefault();
  const withoutComments = text.replace(/("(?:[^"\\\n]|\\.)*")|\/\/.*/g, "$1");
  document.execCommand("insertText", false, withoutComments.replace(/\s+/g, " "));
}
