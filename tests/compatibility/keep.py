"""Keep what this release stores, for every later one to open. Run by `make keep`."""

import json
import os
import shutil
import sys
import zipfile
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.compatibility import RELEASES, load_django


def main():
    folder = RELEASES / version("sidewise")
    if folder.exists():
        sys.exit(f"{folder} is kept as it is. Raise the version in pyproject.toml, and run `make install`.")
    load_django()
    from django.conf import settings
    from django.db import connection

    from sidewise_site import startup
    from sidewise_site.archives import packing as archive
    from sidewise_site.archives.backup import back_up
    from studies.models import Study
    from tests.compatibility import answers, specimen

    startup.migrate()
    with TemporaryDirectory() as scratch:
        os.chdir(scratch)  # so that imports record no path of this computer
        expected = specimen.fill()
        kept = Path(scratch, "kept")
        kept.mkdir()
        back_up(kept / "backup.zip")
        for study in Study.objects.all():
            with (kept / f"{study.slug}.sidewise.zip").open("wb") as file:
                archive.pack(study, file, with_identities=True)
        connection.cursor().execute("VACUUM")
        connection.close()
        home = settings.SIDEWISE_HOME
        with zipfile.ZipFile(kept / "home.zip", "w", zipfile.ZIP_DEFLATED) as zipped:
            for path in (home / "sidewise.sqlite3", home / "secret_key", *(home / "media").glob("*/*")):
                zipped.write(path, path.relative_to(home))
        expected["json"] = answers.json_keys()
        (kept / "expected.json").write_text(json.dumps(expected, indent=1, ensure_ascii=False) + "\n")
        shutil.copytree(kept, folder, copy_function=shutil.copyfile)


if __name__ == "__main__":
    main()
