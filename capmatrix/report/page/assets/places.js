// The GPUs and the toolkit that a search names, as in "does the H100 have fp8 in CUDA 12.4".

const MOST_WORDS_IN_GPU_NAME = 12;
const TOOLKIT = /(?:cuda|ptxas|toolkit) ?(\d+\.\d[\d.]*)/;
const BETWEEN_WORDS = / |-?arch=|code=|(?<=\d)\/(?=\w)/;
const FILLERS = new Set([
  ..."a an the my is does do has have support supports supported work works".split(" "),
  ..."on in for with to of vs vs. versus gpu gpus target .target -arch -gencode grace".split(" "),
]);

// `rest` has the other words, without the little ones between them.
function placesAmong(words) {
  const text = words.join(" ").replace(TOOLKIT, "");
  // A line of nvidia-smi or lspci has more than the name.
  const ofLine = text.includes(":") && gpuNamed(text);
  if (ofLine) return { gpus: [ofLine], rest: [] };
  const { gpus, others } = gpusAmong(text.split(BETWEEN_WORDS).filter(Boolean));
  // A bare 12.1 is a compute capability, but 12.8 can only be a CUDA release.
  const release = others.find((word) => claims.releases.includes(word));
  const toolkit = TOOLKIT.exec(words.join(" "))?.[1] ?? release;
  const isFiller = (word) => FILLERS.has(word) || (gpus.length > 1 && /^(?:and|or)$/.test(word));
  const rest = others.filter((word) => word !== toolkit && !isFiller(word));
  const hasMeaning = rest.length || gpus.length || toolkit;
  return { gpus: narrowest(gpus), toolkit, rest: hasMeaning ? rest : others };
}

// The longest name wins. None starts with a word of PTX: L2 is more often the cache than the GPU.
function gpusAmong(words) {
  const [gpus, others] = [[], []];
  let start = 0;
  while (start < words.length) {
    const mayStart = words[start] === "cc" || !isPtxWord(words[start]);
    const name = mayStart ? words.slice(start, start + MOST_WORDS_IN_GPU_NAME) : [];
    while (name.length && !gpuNamed(name.join(" "))) name.pop();
    if (name.length) gpus.push(gpuNamed(name.join(" ")));
    else others.push(words[start]);
    start += name.length || 1;
  }
  return { gpus, others };
}

// "Blackwell B200" is one GPU, and so is "sm_90 H100".
function narrowest(gpus) {
  const yieldsTo = (gpu, i, other, j) => gpu.includes(other) && (j > i || !other.includes(gpu));
  return gpus.filter((gpu, i) => !gpus.some((other, j) => yieldsTo(gpu, i, other, j)));
}
