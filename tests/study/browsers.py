"""Headless browsers with a phone's screen. They can look up no name, so they reach only this machine."""

import os
import shutil
import time

from selenium import webdriver
from selenium.common import WebDriverException
from selenium.webdriver.support.ui import WebDriverWait

from helpers import skip_or_fail_in_ci

PHONE = {"width": 360, "height": 740}


def program(name):
    return shutil.which(name) or skip_or_fail_in_ci(f"{name} is not on the PATH")


def chromium(has_scripts=True):
    options = webdriver.ChromeOptions()
    options.binary_location, options.accept_insecure_certs = program("chromium"), True
    for argument in (
        "--headless=new",
        "--disable-dev-shm-usage",
        "--no-proxy-server",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ):
        options.add_argument(argument)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # Chromium won't start its sandbox as root
    if has_scripts:  # the emulated taps need them
        options.add_experimental_option("mobileEmulation", {"deviceMetrics": PHONE})
    else:
        options.add_experimental_option("prefs", {"profile.managed_default_content_settings.javascript": 2})
    return webdriver.Chrome(options, webdriver.ChromeService(program("chromedriver")))


def firefox():
    options = webdriver.FirefoxOptions()
    options.binary_location = program("firefox")
    for argument in ("--headless", *(f"--{side}={pixels}" for side, pixels in PHONE.items())):
        options.add_argument(argument)
    for name, value in {"network.dns.disabled": True, "network.trr.mode": 5, "network.proxy.type": 0}.items():
        options.set_preference(name, value)
    return webdriver.Firefox(options, webdriver.FirefoxService(program("geckodriver")))


class Tab:
    """What a participant does in the driver's current tab."""

    def __init__(self, driver):
        self.driver = driver

    def wait(self, condition):
        WebDriverWait(self.driver, 30, 0.05, [WebDriverException]).until(lambda _: condition())

    def leave(self, action):
        """Do something that loads a page, and wait for it."""
        page = self.driver.find_element("tag name", "html")
        action()
        self.wait(lambda: self.driver.find_element("tag name", "html") != page)
        self.wait(lambda: self.driver.execute_script("return document.readyState") == "complete")

    def press(self, words):
        pressed_at = time.monotonic()
        self.leave(self.driver.find_element("xpath", f'(//a | //button)[contains(., "{words}")]').click)
        time.sleep(max(0, pressed_at + 0.8 - time.monotonic()))  # or the next tap could count as a double one

    def tick(self, *answers):
        """Answer the first few cards."""
        for card, answer in zip(self.driver.find_elements("tag name", "fieldset"), answers, strict=False):
            card.find_element("css selector", f"[value={answer}]").click()

    def ticked(self):
        return [
            radio.get_attribute("value") for radio in self.driver.find_elements("css selector", ":checked")
        ]

    def text(self):
        return self.driver.find_element("tag name", "body").text
