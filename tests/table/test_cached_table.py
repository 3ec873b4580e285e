"""A table is cached, and a change in anything that shapes it must read it again."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import capmatrix
from capmatrix.disk.cache import source_files
from capmatrix.model.fingerprint import Fingerprints
from capmatrix.table import load
from capmatrix.table.packed import pack, unpack
from capmatrix.table.read import whole
from capmatrix.table.read.source import TableError

PACKAGE = Path(capmatrix.__file__).parent
# Prints each capmatrix module's file, without the imports of the package's own `__init__`.
IMPORTED = f"""
import sys, types
sys.modules["capmatrix"] = package = types.ModuleType("capmatrix")
package.__path__ = [{str(PACKAGE)!r}]
import capmatrix.table.load
capmatrix.table.load.builtin_table()
for name, module in list(sys.modules.items()):
    if name.startswith("capmatrix."):
        print(module.__file__)
"""
# Prints whether the files were parsed, and a value that table/read/instructions.py shapes.
LOADED = """
from capmatrix.model.fingerprint import Fingerprints
from capmatrix.table import load
from capmatrix.table.packed import pack, unpack
from capmatrix.table.read.source import TomlFile
read, parsed = TomlFile.read, []
TomlFile.read = lambda file: parsed.append(file) or read(file)
family = load.builtin_table().instructions["elect-sync"].family
print("parsed" if parsed else "cached", family)
"""


def python(code, folder):
    environment = {**os.environ, "CAPMATRIX_CACHE": str(folder / "cache")}
    command = [sys.executable, "-c", code]
    return subprocess.check_output(command, cwd=folder, env=environment, text=True).strip()


def test_the_key_has_every_module_that_reading_the_table_imports(tmp_path):
    imported = set(map(Path, python(IMPORTED, tmp_path).splitlines()))
    assert PACKAGE / "ptx/statement.py" in imported
    assert imported - set(source_files(*load._READING_PACKAGES)) == set()


def test_a_change_in_a_subpackage_invalidates_the_cached_table(tmp_path):
    copy = shutil.copytree(PACKAGE, tmp_path / "capmatrix")
    for path in (copy / "table/data").iterdir():
        if path.stem not in ("targets", "modifiers", "warp"):
            path.unlink()
    assert [python(LOADED, tmp_path) for _ in range(2)] == ["parsed warp", "cached warp"]
    reader = copy / "table/read/instructions.py"
    reader.write_text(reader.read_text().replace("path.stem", "path.stem.upper()"))
    assert python(LOADED, tmp_path) == "parsed WARP"


def test_a_table_with_a_users_file_is_read_again_only_if_that_changes(tmp_path, monkeypatch):
    monkeypatch.setenv("CAPMATRIX_CACHE", str(tmp_path / "cache"))
    read, reads = whole.read_files, []
    monkeypatch.setattr(whole, "read_files", lambda *given: reads.append(1) or read(*given))

    def loaded(name, target, more=""):
        entry = f'[instructions.frob]\nsyntax = "frob"\nrequires = {{ {target} = "*" }}\n'
        (tmp_path / name).write_text(entry + more)
        (form,) = load.load_table([tmp_path / name]).forms("frob")
        return form.instruction.family, form.claim().requirement.targets[0].name, len(reads)

    assert loaded("a.toml", "sm_80") == loaded("a.toml", "sm_80") == ("a", "sm_80", 1)
    assert loaded("a.toml", "sm_90") == ("a", "sm_90", 2)
    assert loaded("b.toml", "sm_90") == ("b", "sm_90", 3)
    idle = '[features.idle]\nsummary = "x"\nforms = ["frob", "nothing"]\ncore = ["frob"]\n'
    for _ in range(2):
        with pytest.raises(TableError, match='"nothing" matches no form'):
            loaded("a.toml", "sm_80", idle)


def test_an_unpacked_table_means_the_same_and_unpacks_only_the_entries_that_are_used():
    read = load.read_table(sorted(load.DATA.glob("*.toml")))
    cached = unpack(pack(read))
    assert str(cached.requirement("redux.sync.min.f32")).startswith("sm_100a, PTX 8.6")
    entries = cached.instructions.values()
    assert {entry.mnemonic for entry in entries if "rules" in vars(entry)} == {"redux"}
    prints = Fingerprints()
    assert list(map(prints.of, entries)) == list(map(prints.of, read.instructions.values()))
    (core, *_) = cached.features["wgmma"].core
    assert set(core.rules) <= set(core.instruction.rules)
    assert core.claim().requirement.grid is cached.grid


def test_a_table_whose_target_gains_forms_by_a_pattern_is_cached_too(table_file):
    path = table_file("""
        [targets.sm_130a]
        like = "sm_120a"
        gains = ["tcgen05.fence*"]
        first-ptx = "9.5"
        toolkits = ">=13.5"
    """)
    for table in (load.load_table([path]), load.load_table([path])):
        assert table.supports("tcgen05.fence::before_thread_sync", "sm_130a")
