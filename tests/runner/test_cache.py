import os

import pytest

from capmatrix.disk.entries import Entries
from capmatrix.model.fingerprint import Fingerprints

MINE = """
    replaces = ["pmevent"]

    [instructions.mine]
    syntax = "pmevent a"
    requires = { sm_35 = "*" }
    operands.a = { imm = "0..15" }
"""


@pytest.fixture
def again(run, tmp_path, faulty_ptxas):
    """A run with one cache, and the modules of forms that it gave to ptxas."""
    log = tmp_path / "log"
    counting = faulty_ptxas(f'grep -hoE "^ *(elect|pmevent)" "$source" >> "{log}"')

    def start(*args, ptxas=counting, cache=True, only=True):
        log.write_text("")
        environment = {"CAPMATRIX_CACHE": str(tmp_path / "cache")}
        narrowing = ["--only=elect", "--target=90"] if only else []
        done = run(*narrowing, "--ptxas", ptxas, *args, env=environment, cache=cache)
        return done, set(log.read_text().split())

    return start


def without_times(results):
    tests = [test | {"seconds": 0, "cached": []} for test in results["tests"]]
    summary = results["summary"] | {"cached": 0}
    return results | {"tests": tests, "summary": summary, "seconds": 0, "started": ""}


def test_a_second_run_asks_ptxas_of_no_form_and_says_so_and_a_damaged_cache_mends(again, tmp_path):
    first, asked = again()
    results = first.results
    assert (asked, results["summary"]["cached"]) == ({"elect"}, 0)

    second, asked = again()
    assert (second.status, asked) == (0, set())
    assert "5 batches came from the cache" in second.output
    assert without_times(second.results) == without_times(results)

    for number, path in enumerate((tmp_path / "cache/batches").iterdir()):
        path.write_bytes(path.read_bytes()[: -number - 1] + b"x" * (number % 2))
    mended, asked = again()
    assert (asked, without_times(mended.results)) == ({"elect"}, without_times(results))
    assert again()[1] == set()
    assert again(cache=False)[1] == {"elect"}


def test_after_an_edit_only_that_familys_batches_run_and_a_failure_is_never_kept(again, table_file):
    def after(text):
        done, asked = again("--only=mine", "--table", table_file(text))
        return done.status, asked

    assert after(MINE) == (0, {"elect", "pmevent"})
    assert after("# only a comment\n" + MINE) == (0, set())
    assert after(MINE.replace("0..15", "0..14")) == (1, {"pmevent"})
    assert after(MINE.replace("0..15", "0..14")) == (1, {"pmevent"})


@pytest.mark.slow
def test_a_test_of_all_families_takes_from_the_cache_those_that_did_not_change(again, table_file):
    again()
    done, asked = again("--only=mine", "--table", table_file(MINE))
    cached = {test["id"].split("::")[1]: test["cached"] for test in done.results["tests"]}
    assert (asked, cached["test_gating[sm_90]"]) == ({"pmevent"}, ["warp"])
    whole, _ = again("--only=mine", "--table", table_file(MINE), cache=False)
    assert without_times(done.results) == without_times(whole.results)


def test_the_cached_matrix_and_skips_follow_the_table_and_the_targets(again, table_file):
    def mine(text, *args):
        results = again("--only=mine", "--table", table_file(text), *args)[0].results
        row = results["matrices"][0]["rows"]["pmevent"]
        skipped = {form for skip in results["skips"] for form in skip["forms"]}
        return {target: cell["first_ptx"] for target, cell in row.items()}, skipped

    assert mine(MINE) == ({"sm_90": "7.8"}, {"pmevent"})
    newer = MINE.replace('"*"', '">=8.0"').replace("pmevent a", "pmevent{.mask} a")
    assert mine(newer) == ({"sm_90": "8.0"}, {"pmevent", "pmevent.mask"})
    assert mine(newer, "--target=80")[0] == {"sm_80": "8.0", "sm_90": "8.0"}


def test_a_test_file_is_built_once_but_checked_each_time_and_a_refusal_is_never_kept(
    again, tmp_path
):
    def after(statement, check="DIAG-NOT: error"):
        text = f"// TARGETS: sm_90\n// {check}\n.entry k() {{\n{statement}\n}}\n"
        (tmp_path / "mine.ptx").write_text(text)
        done, asked = again("mine.ptx", only=False)
        return done.status, asked, done.results["tests"][0]["cached"]

    assert after("pmevent 1;", "DIAG: warning") == (1, {"pmevent"}, [])
    assert after("pmevent 1;", "DIAG: warning") == (1, set(), ["cubin"])
    assert after("pmevent 2;") == (0, {"pmevent"}, [])
    assert after("pmevent 99;") == after("pmevent 99;") == (1, {"pmevent"}, [])


def test_another_binary_at_the_same_path_is_asked_again(again, faulty_ptxas):
    assert again(ptxas=faulty_ptxas(":", "mine"))[0].status == 0
    assert again(ptxas=faulty_ptxas('sed -i s/elect/select/ "$source"', "mine"))[0].status == 1


def test_what_was_used_longest_ago_goes_first(tmp_path):
    entries = Entries(tmp_path, limit=2 * 4096)
    for key in (b"a", b"b", b"c"):
        entries.put(key, key * 10)
    for path in tmp_path.iterdir():
        os.utime(path, (0, 0))
    assert (entries.get(b"a"), entries.get(b"c")) == (b"a" * 10, b"c" * 10)
    entries.prune()
    assert [entries.get(key) is None for key in (b"a", b"b", b"c")] == [False, True, False]


def test_a_folder_that_cannot_be_made_is_an_empty_cache(tmp_path):
    (tmp_path / "file").touch()
    entries = Entries(tmp_path / "file/cache", limit=1)
    entries.put(b"a", b"a")
    entries.prune()
    assert entries.get(b"a") is None


def test_no_two_entries_have_one_fingerprint(table):
    prints = Fingerprints()
    assert len(set(map(prints.of, table.instructions.values()))) == len(table.instructions)
