// The page's data, which data.py describes. Forms and columns are referred to by their indices.

async function unpack(id) {
  const text = atob(document.getElementById(id).textContent);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}

const data = Object.assign(...(await Promise.all([unpack("table-data"), unpack("run-data")])));
const { columns, claims, observations } = data;

const columnOf = new Map(columns.map((column, index) => [column.target, index]));
const formOf = new Map(data.forms.map((id, form) => [id, form]));
const instructionOf = data.instructions.flatMap((instruction) =>
  Array(instruction.forms).fill(instruction),
);

// The forms that the page was written with. The search adds legal ones that are not generated.
const listedForms = [...data.forms.keys()];

const formsByInstruction = memoized(() => grouped(listedForms, (form) => instructionOf[form]));

function addForm(id, instructionName, profile) {
  formOf.set(id, data.forms.push(id) - 1);
  instructionOf.push(data.instructions.find(({ name }) => name === instructionName));
  claims.of_forms.push(profile);
  return formOf.get(id);
}

function isListed(form) {
  return form < listedForms.length;
}

function decodeRuns(runs) {
  const forms = [];
  for (let i = 0, next = 0; i < runs.length; i += 2) {
    next += runs[i];
    for (const end = next + runs[i + 1]; next < end; next++) forms.push(next);
  }
  return forms;
}
