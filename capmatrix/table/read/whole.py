"""Read the table's files into one table, and report all their faults at once."""

import hashlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from capmatrix.model.errors import CapmatrixError, suggestion
from capmatrix.model.feature import Feature
from capmatrix.model.form import Form
from capmatrix.model.instruction import Instruction
from capmatrix.table.enumerate import combinations_spoken_of
from capmatrix.table.lookup.index import FormIndex
from capmatrix.table.lookup.opcode import Opcodes, UnknownMnemonic
from capmatrix.table.read import limits
from capmatrix.table.read.call_syntax import CallSection, read_call_section
from capmatrix.table.read.departures import with_departures
from capmatrix.table.read.instructions import InstructionReader
from capmatrix.table.read.intrinsics import add_intrinsic, looks_like_intrinsics
from capmatrix.table.read.operands import OperandReader
from capmatrix.table.read.ops import add_op
from capmatrix.table.read.platforms import Platforms, TomlSection
from capmatrix.table.read.source import TableError, TomlFile, TomlNode
from capmatrix.table.table import Table

_LISTS = ("ptx-versions", "incomplete", "replaces")
_SECTIONS = (
    *("toolkits", "targets", "ordered", "registers", "symbols", "requirements", "values"),
    *("lookups", "common", "instructions", "quirks", "call-syntax", "features"),
)


def read_files(paths: Sequence[Path], texts: Mapping[Path, str]) -> Table:
    """`texts` has the content of those files that were already read."""
    problems: list[str] = []
    roots = [TomlFile(path, problems, texts.get(path, "")).read() for path in paths]
    gone = _replaced_targets(roots)
    section = {name: _merge((root[name] for root in roots), gone) for name in _SECTIONS}
    call_sections = _call_sections(section["call-syntax"])
    _check_top_level_keys(roots, [*_LISTS, *_SECTIONS, *call_sections])
    versions = [root["ptx-versions"] for root in roots]
    quirks = section["quirks"].values()
    platforms = Platforms(
        versions,
        section["toolkits"],
        section["targets"],
        section["requirements"],
        gone,
        [quirk for quirk in quirks if quirk["shared-kib"]],
    )
    for lookup in section["lookups"].values():
        if not isinstance(lookup.value, dict):
            lookup.fault('a look-up is a table with "by" and its cases')
    operands = OperandReader.of(section["registers"], section["symbols"], section["values"])
    reader = InstructionReader(
        platforms, section["values"], section["lookups"], section["common"], operands
    )

    read = {}
    for name, node in section["instructions"].items():
        before = len(problems)
        instruction = reader.read(node)
        read[name] = instruction if len(problems) == before else None
    for quirk in quirks:
        if not quirk["builds"] and not quirk["shared-kib"]:
            reader.amend(quirk, read)
    for name, call_section in call_sections.items():
        for node in _merge(root[name] for root in roots).values():
            if call_section.syntax.has_ops:
                add_op(node, call_section.syntax, read, section["lookups"], platforms)
            else:
                add_intrinsic(node, call_section, read, section["lookups"], platforms)
    toolkits = platforms.toolkits([quirk for quirk in quirks if quirk["builds"]])
    sound = {name: entry for name, entry in read.items() if entry}
    for name, entry in sound.items():
        count, what = (
            combinations_spoken_of(entry),
            "combinations in its pairs of axes and its rules",
        )
        section["instructions"][name].at_most(limits.COMBINATIONS, count, what)
    replaced = _replaced(roots, sound, gone)
    instructions = {name: entry for name, entry in sound.items() if name not in replaced}
    if not problems:
        instructions = with_departures(
            instructions, platforms, section["targets"], section["features"]
        )

    opcodes = Opcodes(
        instructions.values(),
        {name: node.words() for name, node in section["ordered"].items()},
        {word for root in roots for word in root["incomplete"].words()},
    )
    index = FormIndex(opcodes, platforms.grid)
    # If an instruction is faulty, its forms are not also reported as missing from features.
    nodes = {n: f for n, f in section["features"].items() if not (replaced and _is_lost(f, index))}
    features = _features(nodes, index if len(sound) == len(read) else None)
    if problems:
        raise TableError(problems)
    digest = hashlib.sha256("\0".join(root.source.text for root in roots).encode()).hexdigest()
    return Table(platforms.grid, toolkits, instructions, features, index, digest)


def _call_sections(syntaxes: TomlSection) -> dict[str, CallSection]:
    """Each entry under `[call-syntax]` makes its name a top-level key of every file."""
    sections = {}
    for name, node in syntaxes.items():
        if name in _LISTS or name in _SECTIONS:
            node.fault(f'"{name}" already has a meaning in a table; give the section another name')
        else:
            sections[name] = read_call_section(node)
    return sections


def _check_top_level_keys(roots: Iterable[TomlNode], known: Collection[str]) -> None:
    for entry in (entry for root in roots for entry in root if entry.key not in known):
        fault = f'"{entry.key}" is not a key here{suggestion(entry.key, known)}'
        if looks_like_intrinsics(entry):
            fault += f"; a new compiler's calls need a [call-syntax.{entry.key}]"
        entry.fault(fault)


def _merge(tables: Iterable[TomlNode], gone: Collection[str] = ()) -> TomlSection:
    merged: dict[str, TomlNode] = {}
    for table in tables:
        for entry in table:
            if entry.key in gone and entry.is_built_in and table.key == "targets":
                continue
            if entry.key in merged:
                entry.fault(f"already defined at {merged[entry.key].file_and_line}")
            else:
                merged[entry.key] = entry
    return merged


def _replaced_targets(roots: Sequence[TomlNode]) -> TomlSection:
    """The entries of the built-in targets that users' files replace."""
    named = {word for root in roots for word in root["replaces"].words()}
    built_in = (target for root in roots if root.is_built_in for target in root["targets"])
    return {target.key: target for target in built_in if target.key in named}


def _replaced(
    roots: Iterable[TomlNode], instructions: Mapping[str, Instruction], targets: Collection[str]
) -> set[str]:
    """The built-in entries that users' files replace, by their names or their mnemonics."""
    named: dict[str, list[str]] = {}
    for instruction in instructions.values():
        if instruction.is_built_in:
            for word in (instruction.name, instruction.mnemonic):
                named.setdefault(word, []).append(instruction.name)
    replaced: set[str] = set()
    for node in (root["replaces"] for root in roots):
        for word in node.words():
            if word not in named and word not in targets:
                node.unknown(word, "a built-in entry, mnemonic or target", named)
            replaced.update(named.get(word, ()))
    return replaced


def _is_lost(feature: TomlNode, index: FormIndex) -> bool:
    """Whether a built-in feature lost a core form when a user's file replaced some entries."""
    if not feature.is_built_in:
        return False
    try:
        return any(index.find(text).claim().illegal for text in feature["core"].words())
    except CapmatrixError:
        return True


def _features(section: TomlSection, index: FormIndex | None) -> dict[str, Feature]:
    features = {}
    taken: dict[str, str] = {}
    for name, node in section.items():
        node.expect(["summary", "forms", "core"], ["aliases", "typical"])
        aliases = tuple(node["aliases"].words())
        for word in (name, *aliases):
            if taken.setdefault(word.lower(), name) != name:
                node.fault(f'"{word}" already names the feature {taken[word.lower()]}')
        if node["core"].value == []:
            node["core"].fault("a feature needs at least one core form")
        found = (_core(node["core"], text, index) for text in node["core"].words() if index)
        core = tuple(form for form in found if form)
        summary, patterns = node["summary"].text() or "", tuple(node["forms"].words())
        named = node["typical"].text()
        typical = _core(node["typical"], named, index) if named and index else None
        features[name] = Feature(
            name, summary, node.where, patterns, core, aliases, typical, node.is_built_in
        )
    return features


def _core(node: TomlNode, text: str, index: FormIndex) -> Form | None:
    try:
        form = index.find(text)
    except UnknownMnemonic:
        node.unknown(text, "a form", index.by_mnemonic)
    except CapmatrixError as error:
        node.fault(str(error))
    else:
        if isinstance(form, Form) and not form.claim().illegal:
            return form
        node.fault(f"{text} is illegal: {form.claim().illegal}")
    return None
