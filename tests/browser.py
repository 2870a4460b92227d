"""Open a report in headless Chromium and measure what it shows."""

import html
import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--window-size=1100,900"),
]
PROBE = """<script>onload = () => document.title = JSON.stringify({
  images: [...document.images].map(image => image.naturalWidth),
  overflow: document.documentElement.scrollWidth - innerWidth,
  rows: document.querySelectorAll("tr").length,
  scripts: document.querySelectorAll("script:not([data-ours])").length - 1,
  dead: [...document.querySelectorAll("nav a")].filter(a => !document.querySelector(a.hash)).length,
})</script>"""


def probed(report, probe):
    """What the script `probe` leaves as JSON in the page's title."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("Chromium is not installed")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        page = Path(folder, "alone.html")  # away from the files beside it
        page.write_text(report.read_text().replace("</body>", f"{probe}</body>"))
        flags = [
            *FLAGS,
            f"--user-data-dir={folder}/profile",
            *["--no-sandbox"] * (os.geteuid() == 0),
        ]
        command = [chromium, *flags, "--dump-dom", page.as_uri()]
        dom = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return json.loads(html.unescape(re.search("<title>(.*?)</title>", dom)[1]))


def assert_renders(report):
    seen = probed(report, PROBE)
    assert seen["images"] and min(seen["images"]) > 0
    assert seen["overflow"] <= 0 and seen["rows"] > 5
    assert seen["scripts"] == seen["dead"] == 0
