"""Headless Chromium and Firefox, as the system has them, behind the few actions that the report's tests need."""

import base64
import io
import os
import shutil

import pytest
from pypdf import PdfReader
from selenium import webdriver
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.actions.pointer_input import PointerInput
from selenium.webdriver.common.print_page_options import PrintOptions
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

# A request for anything but the page itself is a violation of its security policy.
COLLECT_COMPLAINTS = """() => {
  window.complaints = [];
  for (const kind of ["error", "unhandledrejection", "securitypolicyviolation"]) {
    addEventListener(kind, (event) => complaints.push(`${event.error?.stack} ${event.message ?? event.blockedURI}`));
  }
}"""
INKED_COLUMNS = """const [canvas, colour] = arguments;
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  const near = (i) => data[i + 3] > 60 && colour.every((part, at) => Math.abs(data[i + at] - part) < 8);
  const found = new Set();
  for (let i = 0; i < data.length; i += 4) if (near(i)) found.add((i / 4) % canvas.width);
  return found.size;"""
CHROMIUM_FLAGS = "--headless", "--disable-gpu", "--disable-background-networking", "--disable-component-update"


def program(*names):
    if not (path := next(filter(None, map(shutil.which, names)), None)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"These browser tests need {names[0]} on the PATH.")
    return path


def started(name):
    # A zone far from UTC shows whether the page shifts the data's times.
    environment = os.environ | {"TZ": "America/Denver"}
    if name == "firefox":
        options = webdriver.FirefoxOptions()
        options.binary_location, options.enable_bidi = program("firefox-esr", "firefox"), True
        options.add_argument("--headless")
        # The tests need one tab, and no processes kept ready for others.
        options.set_preference("dom.ipc.processPrelaunch.enabled", False)
        return webdriver.Firefox(options, webdriver.FirefoxService(program("geckodriver"), env=environment))
    options = webdriver.ChromeOptions()
    options.binary_location, options.enable_bidi = program("chromium"), True
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in *CHROMIUM_FLAGS, *["--no-sandbox"] * is_root:
        options.add_argument(flag)
    return webdriver.Chrome(options, webdriver.ChromeService(program("chromedriver"), env=environment))


class Tab:
    """One tab of a browser. Elements are named by CSS selectors, and the first match is taken."""

    def __init__(self, name):
        self.driver = started(name)
        self.driver.script.pin(COLLECT_COMPLAINTS)
        self.run = self.driver.execute_script

    def open(self, path, width):
        viewport = {"width": width, "height": 700}
        self.driver.browsing_context.set_viewport(context=self.driver.current_window_handle, viewport=viewport)
        self.driver.get(path.as_uri())
        self.wait("return 'drawn' in document.body.dataset || complaints.length")

    def wait(self, script):
        WebDriverWait(self.driver, 30, 0.02).until(lambda _: self.run(script))

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def texts(self, selector):
        """Return the text of each match that is shown."""
        shown = "[...document.querySelectorAll(arguments[0])].filter((each) => each.checkVisibility())"
        return self.run(f"return {shown}.map((each) => each.innerText.trim())", selector)

    def text(self, selector):
        return self.texts(selector)[0]

    def rows(self, selector):
        return [[cell.strip() for cell in row.split("\t")] for row in self.texts(selector)]

    def box(self, selector):
        return self.run("return document.querySelector(arguments[0]).getBoundingClientRect().toJSON()", selector)

    def ink(self, selector, colour):
        """Count the columns of pixels of a canvas that have this colour."""
        return self.run(INKED_COLUMNS, self.find(selector), list(bytes.fromhex(colour.removeprefix("#"))))

    def choose(self, selector, text):
        Select(self.find(selector)).select_by_visible_text(text)

    def point(self, selector, *across, down=0.4, press=0, pointer="mouse"):
        """Move over an element to the first share of its width, and press so many times, or drag to the last share."""
        self.run("document.querySelector(arguments[0]).scrollIntoView({block: 'center', inline: 'center'})", selector)
        box, actions = self.box(selector), ActionBuilder(self.driver, PointerInput(pointer, pointer), duration=0)
        first, *later = [(box["x"] + share * box["width"], box["y"] + down * box["height"]) for share in across]
        actions.pointer_action.move_to_location(*first)
        for _ in range(press):
            actions.pointer_action.pointer_down()
            for place in later:
                actions.pointer_action.move_to_location(*place)
            actions.pointer_action.pointer_up()
        actions.perform()

    def click(self, selector, pointer="mouse"):
        self.point(selector, 0.5, down=0.5, press=1, pointer=pointer)

    def press(self, *keys):
        self.driver.switch_to.active_element.send_keys(*keys)

    def printed(self):
        """Return the pages of the A4 PDF."""
        options = PrintOptions()
        options.page_width, options.page_height, options.shrink_to_fit = 21, 29.7, False
        return PdfReader(io.BytesIO(base64.b64decode(self.driver.print_page(options)))).pages
