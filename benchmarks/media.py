"""CPU that converting screenshots and videos takes, beside another checkout of Sidewise.

git worktree add /tmp/sidewise-0.2.0 0718fee
python benchmarks/media.py /tmp/sidewise-0.2.0 FOLDER_OF_MEDIA
"""

import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

ROUNDS = 3
# Run in a checkout, whose `sidewise` comes first on the path. Imports are not timed.
CONVERT = """
import json, sys, time
from pathlib import Path
from sidewise.media.screenshot import prepare_screenshot
from sidewise.media.video import prepare_video
out, *files = map(Path, sys.argv[1:])
start = time.process_time()
for number, file in enumerate(files):
    if file.suffix in (".png", ".jpg"):
        prepare_screenshot(file, out / f"{number}.full", out / f"{number}.light")
    else:
        prepare_video(file, out / f"{number}.full")
print(json.dumps([time.process_time() - start, sum(each.stat().st_size for each in out.iterdir())]))
"""


def convert(checkout: Path, files: list[Path]) -> tuple[float, int]:
    """Return the CPU seconds that a checkout takes to convert the files, and the bytes that it writes."""
    with TemporaryDirectory() as out:
        return json.loads(subprocess.check_output([sys.executable, "-c", CONVERT, out, *files], cwd=checkout))


def main() -> None:
    other, folder = (Path(each).resolve() for each in sys.argv[1:])
    pictures = sorted(file for file in folder.rglob("*") if file.suffix in (".png", ".jpg"))
    groups = {f"{len(pictures)} screenshots": pictures} if pictures else {}
    groups |= {file.name: [file] for file in sorted(folder.rglob("*")) if file.suffix in (".mp4", ".webm")}
    for name, files in groups.items():
        rounds = [(convert(other, files), convert(Path(__file__).parents[1], files)) for _ in range(ROUNDS)]
        (before, size_before), (now, size) = (min(each) for each in zip(*rounds, strict=True))
        shares = f"{now / before:.2f}× the CPU, {size / size_before:.2f}× the bytes"
        print(f"{name}: {before:.2f} s there, {now:.2f} s here: {shares}")


if __name__ == "__main__":
    main()
