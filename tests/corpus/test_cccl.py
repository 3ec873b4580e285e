"""Every asm statement in CCCL's generated PTX headers."""

import re
from importlib.metadata import files

CONSTRAINTS = {"r": "%r", "l": "%rd", "h": "%rs", "f": "%f", "d": "%fd"}
DECLARED = {"pred": "%p", "b8": "%b", "b128": "%q"}
TYPES = {"%r": "b32", "%rd": "b64", "%rs": "b16", "%f": "f32", "%fd": "f64"} | {
    register: name for name, register in DECLARED.items()
}
NUMBERS = {"__imm_reg_count": 64, "__initval": 0, "__size": 128}
"""For the "n" operands where 1 is not valid."""

STRING_OR_COMMENT = re.compile(r'("[^"\n]*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
ASM = re.compile(r'\basm(?: volatile)?\(\s*((?:"[^"]*"\s*)+)([^;]*)\);')
OPERAND = re.compile(r'"[=+]?([a-zA-Z])"\((\w*)')
DECLARATION = re.compile(r"\.reg \.(\w+) (\w+);")


def headers():
    wanted = "cuda/__ptx/instructions/generated/*.h"
    paths = [path for path in files("nvidia-cuda-cccl") if path.match(wanted)]
    return [STRING_OR_COMMENT.sub(r"\1", path.read_text()) for path in sorted(paths)]


def with_bare_registers(literals, constraints):
    text = "".join(re.findall(r'"([^"]*)"', literals)).replace(r"\n", "\n").replace(r"\t", " ")
    operands = [
        str(NUMBERS.get(name, 1)) if kind == "n" else f"{CONSTRAINTS[kind]}{index}"
        for index, (kind, name) in enumerate(OPERAND.findall(constraints))
    ]
    text = re.sub(r"%(\d+|%)", lambda m: "%" if m[1] == "%" else operands[int(m[1])], text)
    for index, (kind, name) in enumerate(DECLARATION.findall(text)):
        text = re.sub(rf"\b{name}\b", f"{DECLARED[kind]}{index}", text)
    return re.sub(r"\.reg [^;]*;|//.*", "", text)


def module(sources):
    blocks = [with_bare_registers(*asm) for source in sources for asm in ASM.findall(source)]
    assert len(blocks) == sum(len(re.findall(r"\b_*asm_*\b", source)) for source in sources)
    assert all(re.search(r";[\s}]*$", block) for block in blocks)
    registers = [f".reg .{name} {register}<256>;" for register, name in TYPES.items()]
    return "\n".join([".entry cccl() {", *registers, *blocks, "}"])


def test_the_table_agrees_with_ptxas_on_every_asm_statement_of_cccl(judge):
    judge([module(headers())]).require_agreement(at_least=2500)
