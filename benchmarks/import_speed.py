"""Times the browser's import, from upload to preview, on made-up RevMan files.

python -m benchmarks.import_speed
"""

import gc
import random
import tempfile
import time
from pathlib import Path

from tare.cli.server import open_database
from tare.settings import Settings
from tests.support.imports import dich, items, outcome, rm5
from tests.support.site import Site

# RevMan stores several calculated figures on every row, which Tare must get past.
CALCULATED = {"EFFECT_SIZE": 0.6593904793888002, "CI_START": 0.5564838644124426, "CI_END": 0.781326884954097}


def review(trials, outcomes):
    rng = random.Random(1)
    counts = {}
    for number in range(trials):
        size = rng.randint(20, 400)
        counts[f"Trial {number}"] = (rng.randint(0, size // 3), size, rng.randint(0, size // 2), size)
    rows = [dich(name, cells, **CALCULATED) for name, cells in counts.items()]
    judged = items({name: rng.choices("LUH", k=3) for name in counts})
    return rm5(*(outcome(*rows, number=n + 1) for n in range(outcomes)), counts=counts, quality=judged)


def timed(send, address, **request):
    start = time.process_time()
    response = send(address, **request)
    response.raise_for_status()
    return response, time.process_time() - start


def main():
    gc.set_threshold(50_000)  # As the `tare` command does.
    with tempfile.TemporaryDirectory() as folder:
        site = Site(open_database(Settings(data=Path(folder))))
        address, client = f"{site.review().url}/import", site.client("facilitator")
        print("MB     trials  upload  preview  confirm  (CPU seconds; the first row warms up)")
        for trials, outcomes in ((15, 20), (15, 20), (600, 32), (600, 340), (5000, 38)):
            file = review(trials, outcomes)
            page, upload = timed(client.post, address, files={"files": (file.name, file.data)})
            page, preview = timed(client.post, page.url, data={"outcome": "1.1"})
            _, confirm = timed(client.post, page.url, data={"event": "harmful", "confirm": "yes"})
            print(
                f"{len(file.data) / 2**20:<6.1f} {trials:>6}  {upload:6.2f}  {preview:7.2f}  {confirm:7.2f}"
            )


if __name__ == "__main__":
    main()
