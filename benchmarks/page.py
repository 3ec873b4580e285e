"""The size of report.html, and how long it takes to write and to use.

    python benchmarks/page.py RESULTS.json [--chromium PATH]

Times in the browser are CPU time of its main thread, from an action until the page is drawn: the
least of several tries, beside the same on the page of the table alone, which has no evidence.
It exits 1 if a page has 3 MB or more.
"""

import argparse
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from capmatrix.report.page import results_page, table_page
from capmatrix.results.store.results_file import read_results
from capmatrix.table.load import builtin_table

LIMIT = 3_000_000
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-gpu"]
DRAWN = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"


def choose(name, value):
    return f"""{{
        const control = document.querySelector("[name={name}]");
        control.value = {value};
        control.dispatchEvent(new Event("input", {{ bubbles: true }}));
    }}"""


def click(selector):
    return f"document.querySelector('{selector}').click()"


ACTIONS = {
    "search for `e4m3`": choose("q", '"e4m3"'),
    "search for `fp8 h100`": choose("q", '"fp8 h100"'),
    "search for a statement": choose("q", '"@p st.global.v4.f32 [a], {b, c, d, e};"'),
    "clear the search": choose("q", '""'),
    "choose a GPU": choose("gpu", '"H100"'),
    "all GPUs again": choose("gpu", '""'),
    "open a feature": click(".feature a"),
    "open an instruction": click(".instruction a"),
    "open a cell": click(".feature .cell:not(.unsupported)"),
    "choose a toolkit": choose("toolkit", "control.options[control.length > 1 ? 1 : 0].value"),
    "all toolkits again": choose("toolkit", "control.options[0].value"),
    "show what is emulated": choose("evidence", '"emulated"'),
    "show everything again": choose("evidence", '""'),
    "compare two targets": choose("a", '"sm_90a"') + choose("b", '"sm_100a"'),
}


def use(browser, path):
    """The milliseconds of each step."""
    page = browser.new_page(viewport={"width": 1600, "height": 900})
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})

    def spent():
        page.evaluate(DRAWN)
        metrics = session.send("Performance.getMetrics")["metrics"]
        return 1000 * next(
            metric["value"] for metric in metrics if metric["name"] == "TaskDuration"
        )

    page.goto(path.as_uri())
    page.wait_for_selector(".targets")
    times = {"open the file": spent()}
    for name, action in ACTIONS.items():
        before = spent()
        page.evaluate(action)
        times[name] = spent() - before
    page.close()
    return times


def least(browser, path, repeats):
    tries = [use(browser, path) for _ in range(repeats)]
    return {name: min(times[name] for times in tries) for name in tries[0]}


def timed(work):
    before = time.process_time()
    return work(), time.process_time() - before


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("--chromium", default=shutil.which("chromium"))
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    table = builtin_table()
    results, reading = timed(lambda: read_results(args.results))
    with tempfile.TemporaryDirectory() as empty:
        os.environ["CAPMATRIX_CACHE"] = empty
        page, writing = timed(lambda: results_page(results, table))
        _, again = timed(lambda: results_page(results, table))
    pages = {"results": page.encode(), "table": table_page(table).encode()}
    print(f"{results.summary.cells:,} cells of {len(results.environment.toolkits)} toolkits.")
    print(f"Writing the page: {writing:.1f} s, ×{writing / reading:.1f} of reading the results.")
    print(f"Writing it again, with the table's part from the cache: {again:.2f} s.\n")
    times = {}
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
        browser = playwright.chromium.launch(executable_path=args.chromium, args=QUIET)
        for name, content in pages.items():
            (path := Path(folder, f"{name}.html")).write_bytes(content)
            times[name] = least(browser, path, args.repeats)
        browser.close()
    print("| | results | table alone |\n|---|---|---|")
    print("| size |", " | ".join(f"{len(data) / 1000:,.0f} kB" for data in pages.values()), "|")
    for step, own in times["results"].items():
        alone = times["table"][step]
        print(f"| {step} | {own:.0f} ms (×{own / alone:.1f}) | {alone:.0f} ms |")
    sys.exit(max(map(len, pages.values())) >= LIMIT)


if __name__ == "__main__":
    main()
