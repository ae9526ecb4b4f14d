"""Headless Chromium, kept off the network."""

import os
from contextlib import contextmanager

import pytest

from tests.support.servers import require_program

LAPTOP, PHONE = (1280, 800), (375, 740)
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --remote-debugging-pipe"
)


@contextmanager
def start_chromium(profile):
    webdriver = pytest.importorskip("selenium.webdriver")
    options = webdriver.ChromeOptions()
    options.binary_location = require_program("chromium", "chromium-browser", "google-chrome")
    for flag in (*FLAGS.split(), f"--user-data-dir={profile}", "--host-resolver-rules=MAP * ~NOTFOUND"):
        options.add_argument(flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    # Given the driver's path, Selenium looks for no download.
    with webdriver.Chrome(options, webdriver.ChromeService(require_program("chromedriver"))) as browser:
        yield browser


def resize_viewport(browser, size):
    metrics = {"width": size[0], "height": size[1], "deviceScaleFactor": 1, "mobile": size == PHONE}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
