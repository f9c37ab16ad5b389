"""Opening pages in a browser, and finding things on them."""

from pathlib import Path

WINDOWS = PHONE, LANDSCAPE, TABLET, LAPTOP = [
    {"width": width, "height": height}
    for width, height in ((360, 640), (844, 390), (1024, 768), (1366, 650))
]


def opened(page, html):
    Path("page.html").write_text(html, encoding="utf-8")
    page.goto(Path("page.html").absolute().as_uri())


def sit_down(page, address):
    page.goto(address)
    page.select_option("#pace", "no pauses")
    page.wait_for_selector("#buttons > *")


def spot(page, place):
    return page.locator(f'[data-place="{place}"]')


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
