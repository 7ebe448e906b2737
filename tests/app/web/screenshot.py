"""Retake the README's picture: `python -m tests.app.web.screenshot`, from the repository's root."""

import tempfile
from pathlib import Path

from tests.app.serving import Server
from tests.app.web.browsing import PATIENCE_MS, chromium, open_first_result, tune

PICTURE = Path(__file__).parents[3] / "docs" / "images" / "result.png"
WIDTH = 1280


def main():
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(Path(folder), "--db", f"sqlite:///{folder}/registry.db") as server,
        chromium() as browser,
    ):
        page = browser.new_page(base_url=server.url, viewport={"width": WIDTH, "height": 800})
        page.set_default_timeout(PATIENCE_MS)
        tune(page, "name,m,n,k,count\nnarrow head,4096,24,16384,8", cache="warm")
        open_first_result(page)
        box = page.locator(".compared").bounding_box()
        area = {"x": 0, "y": 0, "width": WIDTH, "height": box["y"] + box["height"] + 16}
        page.screenshot(path=PICTURE, full_page=True, clip=area)
    print(f"Wrote {PICTURE}")


if __name__ == "__main__":
    main()
