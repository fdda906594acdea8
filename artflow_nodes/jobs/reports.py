"""A folder run's JSON report and HTML gallery."""

import html
import json
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from ..disk import is_picture, write_text
from .tasks import Outcome

_PAGE = """<!doctype html>
<meta charset="utf-8"><meta name="viewport" content="width=device-width"><title>ArtFlow gallery</title>
<style>
body { font: 14px system-ui; margin: 1em; display: grid; gap: 1em;
       grid-template-columns: repeat(auto-fill, minmax(320px, 1fr)) }
figure { margin: 0; overflow-wrap: anywhere }
img, video { width: 100%; height: 260px; object-fit: contain; background: #eee }
</style>
"""


def write_report(path: Path, outcomes: Sequence[Outcome]) -> None:
    files = [
        {
            "input": str(each.task.source),
            "output": str(each.task.output),
            "status": each.status,
            "seconds": round(each.seconds, 3),
            "messages": each.messages,
        }
        for each in outcomes
    ]
    write_text(path, json.dumps({"counts": Counter(each.status for each in outcomes), "files": files}, indent=1) + "\n")


def _figure(outcome: Outcome, folder: Path) -> str:
    name = os.path.relpath(outcome.task.output, folder).replace(os.sep, "/")
    link, caption = quote(os.fsencode(name)), "<br>".join(map(html.escape, [name, *outcome.messages]))
    if outcome.status == "failed":
        media = ""
    elif is_picture(outcome.task.output):
        media = f'<a href="{link}"><img src="{link}" loading="lazy" alt=""></a>'
    else:
        media = f'<video src="{link}" controls preload="metadata"></video>'
    return f"<figure>{media}<figcaption>{caption}</figcaption></figure>\n"


def write_gallery(path: Path, outcomes: Sequence[Outcome]) -> None:
    write_text(path, _PAGE + "".join(_figure(outcome, path.parent) for outcome in outcomes))
