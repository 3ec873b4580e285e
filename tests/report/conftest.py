import itertools
import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from capmatrix.report.page import table_page
from capmatrix.results.store.results_file import read_results

# Without these, Chromium calls its makers' hosts at every start.
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-gpu"]

# Rows far from the screen have no cells until they are scrolled to, or printed.
PRINT = "dispatchEvent(new Event('beforeprint'))"

FOLLOW = """address => {
    history.replaceState(null, "", address || "#");
    dispatchEvent(new HashChangeEvent("hashchange"));
}"""

VISITS = itertools.count()

CRASHING = """#!/bin/sh
case "$1" in -arch=sm_100a)
    grep -q "redux.sync.max.abs.f32 " "$2" && kill -SEGV $$
;; esac
exec "{real}" "$@"
"""


@pytest.fixture(scope="session")
def browser():
    """Chromium. Without it or Playwright a test is skipped, except in CI."""
    lacking = pytest.fail if os.environ.get("CI") else pytest.skip
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        lacking("needs Playwright; pip install playwright")
    names = ("chromium", "chromium-browser", "google-chrome")
    path = os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, names)), None)
    if not path:
        lacking("needs Chromium; install it, or set CHROMIUM")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=path, args=QUIET)
        yield chromium
        chromium.close()


class Reader:
    """A page in the browser, by the words that a reader sees."""

    def __init__(self, page):
        self.page = page
        self.detail = page.locator("#detail")

    def row(self, name, kind="feature"):
        exact = self.page.get_by_text(name, exact=True)
        return self.page.locator(f"#rows > .{kind}").filter(has=exact)

    def cell(self, name, target, kind="feature"):
        row = self.row(name, kind)
        if not row.locator(".cell").count():
            self.page.evaluate(PRINT)
        return row.locator(f'[aria-label^="{target}:"]')

    def says(self, name, target, kind="feature"):
        return self.cell(name, target, kind).get_attribute("aria-label").split(": ")[1]

    def names(self, kind="feature"):
        return self.page.locator(f"#rows > .{kind} .name span").all_text_contents()

    def lines(self):
        return self.page.locator("#rows .name span").all_text_contents()

    def sections(self):
        """The names of the top rows under each heading."""
        pairs = self.page.locator("#rows > :is(.heading, .fold, [aria-level='1'])").evaluate_all(
            "rows => rows.map(row => [!row.ariaLevel, row.querySelector('span').textContent])"
        )
        found = {}
        for is_heading, text in pairs:
            if is_heading:
                rows = found.setdefault(text, [])
            else:
                rows.append(text)
        return found

    def tops(self):
        return [name for names in self.sections().values() for name in names]

    def remarks(self):
        return " ".join(self.page.locator("#remarks li").all_text_contents())

    def facts(self):
        """The open panel's facts by their labels."""
        pairs = self.detail.locator("dt").evaluate_all(
            "labels => labels.map(label => [label.innerText, label.nextSibling.innerText])"
        )
        return {label: "\n".join(text for it, text in pairs if it == label) for label, _ in pairs}

    def go(self, address):
        """Follow a link within the page, which is much cheaper than loading it anew."""
        self.page.evaluate(FOLLOW, address)
        return self

    def clipboard(self):
        return self.page.evaluate("navigator.clipboard.readText()")

    def unfold(self):
        for button in self.page.locator(".fold[aria-expanded=false] button").element_handles():
            button.click()

    def targets(self):
        return self.page.locator(".targets > [aria-label]").evaluate_all(
            "heads => heads.map(head => head.ariaLabel)"
        )

    def matrix(self):
        """What each cell of each feature says."""
        self.unfold()
        self.page.evaluate(PRINT)
        return self.page.locator("#rows > .feature").evaluate_all(
            """rows => Object.fromEntries(rows.map(row => [
                row.querySelector(".name span").textContent,
                Object.fromEntries([...row.querySelectorAll(".cell")].map(
                    cell => cell.ariaLabel.split(": "))),
            ]))"""
        )

    def search(self, words):
        self.page.get_by_role("searchbox").fill(words)

    def choose(self, **choices):
        for name, value in choices.items():
            self.page.locator(f"select[name={name}]").select_option(value)

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def focused(self):
        return self.page.evaluate(
            "document.activeElement.ariaLabel ?? document.activeElement.firstChild.textContent"
        )


@pytest.fixture(scope="session")
def tab(browser):
    """One for all tests, as each new one costs a process."""
    page = browser.new_context(offline=True, viewport={"width": 1000, "height": 600}).new_page()
    page.set_default_timeout(20_000)
    return page


@contextmanager
def without_trouble(tab):
    """The page must raise no error, and ask for nothing else."""
    trouble = []
    listeners = {
        "pageerror": lambda error: trouble.append(error),
        "console": lambda message: trouble.append(message.text),
        "request": lambda request: request.is_navigation_request() or trouble.append(request.url),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)
    yield
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert trouble == []


def load(tab, path, address=""):
    # The query makes the browser load it anew, although only the address's end differs.
    tab.goto(f"{path.as_uri()}?{next(VISITS)}{address}")
    if tab.locator("#grid").count():
        tab.wait_for_selector(".targets", state="attached")
    return Reader(tab)


def opener(tab, folder):
    def open_page(page, address=""):
        if isinstance(page, str):
            (folder / "page.html").write_text(page, encoding="utf-8")
            page = folder / "page.html"
        return load(tab, page, address)

    return open_page


@pytest.fixture
def read(tab, tmp_path):
    """Open a page's file or text."""
    with without_trouble(tab):
        yield opener(tab, tmp_path)


@pytest.fixture(scope="session")
def phone_tab(browser):
    screen = {"viewport": {"width": 390, "height": 800}, "is_mobile": True, "has_touch": True}
    page = browser.new_context(offline=True, **screen).new_page()
    page.set_default_timeout(20_000)
    return page


@pytest.fixture
def read_on_phone(phone_tab, tmp_path):
    with without_trouble(phone_tab):
        yield opener(phone_tab, tmp_path)


@pytest.fixture(scope="session")
def whole_page(tmp_path_factory, table):
    """What `matrix --html` writes."""
    path = tmp_path_factory.mktemp("page") / "whole.html"
    path.write_text(table_page(table), encoding="utf-8")
    return path


@pytest.fixture(scope="session")
def whole_tab(browser, whole_page):
    screen = {"viewport": {"width": 1000, "height": 600}}
    permissions = ["clipboard-read", "clipboard-write"]
    page = browser.new_context(offline=True, permissions=permissions, **screen).new_page()
    page.set_default_timeout(20_000)
    with without_trouble(page):
        return load(page, whole_page).page


@pytest.fixture
def whole(whole_tab):
    """The page of the whole table. It is loaded once, so a test starts with `go`."""
    with without_trouble(whole_tab):
        yield Reader(whole_tab)


@pytest.fixture(scope="session")
def scripts(whole_tab):
    """Call a function with some inputs in the scope of the whole page's scripts.

    Nothing is drawn, so that thousands of inputs can be held against Python's answers.
    """
    text = whole_tab.locator("script[type=module]").text_content()
    # All but the last script, which is the only one that changes the document.
    logic = text[: text.index("// The page keeps its state in the URL")]
    names = "Search, columns, data, gpuNamed, releasesOf, roots, usageFacts, viewAt, viewNamed"
    scope = whole_tab.evaluate_handle(f"async () => {{ {logic}; return {{{names}}} }}")

    def call(function, inputs):
        # As JSON, large values cross much faster than in Playwright's own encoding.
        mapped = f"({{{names}}}, inputs) => JSON.stringify(JSON.parse(inputs).map({function}))"
        return json.loads(scope.evaluate(mapped, json.dumps(inputs)))

    return call


@pytest.fixture(scope="session")
def night_folder(tmp_path_factory, compiler, ptxas, old_ptxas):
    """A real run of two toolkits. The newer crashes on one form, and a stand-in for the driver
    answers another wrongly."""
    folder = tmp_path_factory.mktemp("night")
    (crashing := folder / "ptxas").write_text(CRASHING.format(real=ptxas.path))
    crashing.chmod(0o755)
    source = Path(__file__).parents[1] / "gpu/libcuda.c"
    flags = ["-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-ldl"]
    subprocess.run([compiler("cc"), source, "-o", folder / "libcuda.so.1", *flags], check=True)
    environment = {
        **os.environ,
        "CAPMATRIX_MACHINE": "bench-1",
        "CAPMATRIX_NVDISASM": "none",
        "LD_LIBRARY_PATH": str(folder),
        "STAND_IN_GPUS": "90",
        "STAND_IN_FAULTS": "wrong:add_s32",
    }
    command = [sys.executable, "-m", "capmatrix", "run", "-n1", "--only=redux.sync", "--out=out"]
    command += ["--ptxas", crashing, "--ptxas", old_ptxas.path]
    command += (f"--target={target}" for target in ("90", "100a"))
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 1, done.stdout + done.stderr
    return folder / "out"


@pytest.fixture
def night(night_folder):
    return read_results(night_folder / "results.json")
