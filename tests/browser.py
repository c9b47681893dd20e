"""Opens a report in headless Chromium, and prints what the browser made of it as JSON."""

import json
import os
import shutil
import sys
from pathlib import Path
from typing import Any

from playwright.sync_api import Browser, sync_playwright

FLAGS = ["--disable-gpu", "--disable-quic"]

FACTS = """() => {
    const all = [...document.querySelectorAll("*")];
    const light = (colour) => colour.match(/\\d+/g).slice(0, 3).every((part) => part > 128);
    const body = getComputedStyle(document.body);
    const links = [...document.querySelectorAll("a[href]")].map((a) => a.getAttribute("href"));
    for (const details of document.querySelectorAll("details")) details.open = true;
    return {
        foreign: all.filter((it) => it.matches("script, img, iframe, link, object")).length,
        handlers: all.filter((it) => it.getAttributeNames().some((n) => /^on/.test(n))).length,
        dead_links: links.filter((href) => !document.getElementById(href.slice(1))),
        overflow: document.documentElement.scrollWidth - document.documentElement.clientWidth,
        light_page: light(body.backgroundColor),
        light_text: light(body.color),
        text: document.body.innerText,
    };
}"""

# What a name would have done, had it been taken for markup.
INJECTION = """() => {
    const script = document.createElement("script");
    script.textContent = "window.injected = true";
    document.body.append(script);
    return window.injected === true;
}"""


def visit(browser: Browser, url: str, width: int, dark: bool) -> dict[str, Any]:
    page = browser.new_page(
        viewport={"width": width, "height": 800}, color_scheme="dark" if dark else "light"
    )
    requests: list[str] = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(url)

    link = page.locator("#lineage a[href]:visible").last
    target = page.locator(link.get_attribute("href") or "")
    target.evaluate("(body) => { body.parentElement.open = false }")
    link.locator(".name").click()
    target.wait_for(state="visible")

    facts: dict[str, Any] = page.evaluate(FACTS)
    facts["runs_scripts"] = page.evaluate(INJECTION)
    facts["requests"] = [request for request in requests if request != url]
    return facts


def main() -> None:
    url = Path(sys.argv[1]).resolve().as_uri()
    chromium = shutil.which("chromium") or sys.exit("chromium is not on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium, args=FLAGS, chromium_sandbox=os.geteuid() != 0
        )
        visits = {"desktop": (1280, False), "phone": (320, True)}
        print(json.dumps({name: visit(browser, url, *look) for name, look in visits.items()}))


if __name__ == "__main__":
    main()
