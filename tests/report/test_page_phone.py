"""The page at 390 px, with a phone's emulation."""

from msgspec.structs import replace

from capmatrix.report.page import results_page

WIDTH = 390


def is_in_sight(part):
    """Whether it is on the screen, and nothing covers its middle."""
    return part.evaluate("""part => {
        const { left, top, right, bottom } = part.getBoundingClientRect();
        const atMiddle = document.elementFromPoint((left + right) / 2, (top + bottom) / 2);
        const { width, height } = visualViewport;
        const isOnScreen = left >= 0 && top >= 0 && right <= width && bottom <= height;
        return isOnScreen && part.contains(atMiddle);
    }""")


def widths(page):
    return page.evaluate("[innerWidth, visualViewport.width, document.documentElement.scrollWidth]")


def clipped_cells(page):
    return page.locator("#rows .cell").evaluate_all(
        "cells => cells.filter(it => it.scrollWidth > it.clientWidth).map(it => it.textContent)"
    )


def test_the_whole_matrix_keeps_its_names_heads_and_panel(read_on_phone, whole_page):
    reader = read_on_phone(whole_page)
    page = reader.page
    assert widths(page) == [WIDTH] * 3
    assert is_in_sight(reader.row("mma").locator(".name"))

    reader.row("tma").evaluate("row => row.scrollIntoView({ block: 'center' })")
    page.locator("#rows").evaluate("rows => rows.scrollLeft = rows.scrollWidth")
    cell, head = reader.cell("tma", "sm_121a"), page.locator(".targets > [aria-label=sm_121a]")
    page.wait_for_function("head.scrollLeft === rows.scrollLeft")
    assert abs(cell.bounding_box()["x"] - head.bounding_box()["x"]) < 3
    assert all(map(is_in_sight, (cell, head, reader.row("tma").locator(".name"))))

    cell.tap()
    close = reader.detail.get_by_role("button", name="Close")
    assert all(map(is_in_sight, (reader.detail, close, cell, head)))
    assert reader.facts()["Toolkit"] == "CUDA 12.9 or later"
    close.tap()
    assert not reader.detail.is_visible()

    # A GPU's three targets fit beside the names, and a long opcode widens nothing.
    reader.search("rtx 5090 mma.sync.aligned.m16n8k32.row.col.kind::f8f6f4.f32.e2m1.e2m1.f32")
    cell = page.locator("#rows .cell").nth(2)
    cell.tap()
    assert (is_in_sight(cell), is_in_sight(close), widths(page)) == (True, True, [WIDTH] * 3)
    reader.search("sparse mma rtx 5090")
    assert clipped_cells(page) == []
    reader.search("ld.global.shared.f32")
    assert widths(page) == [WIDTH] * 3


def test_a_red_runs_page_fits_and_a_long_command_scrolls(read_on_phone, night, table):
    line = "ptxas  -arch=sm_100a " + "long/" * 40
    crash = next(cell for cell in night.disagreements if not cell.gpu)
    night.disagreements = [replace(crash, words=[line])]
    reader = read_on_phone(results_page(night, table), f"#form={crash.form}&target=sm_100a")
    words = reader.detail.locator("pre").first
    assert line in words.inner_text()
    assert reader.page.locator("#rows .contradicted").count()
    assert clipped_cells(reader.page) == []
    assert words.evaluate("pre => pre.scrollWidth > 2 * pre.clientWidth")
    assert (is_in_sight(reader.detail), widths(reader.page)) == (True, [WIDTH] * 3)
