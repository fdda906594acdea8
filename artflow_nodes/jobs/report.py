"""What became of each file of a folder run, for people and for programs."""

import json
from collections import Counter
from collections.abc import Sequence

from .request import Outcome


def summary_of(outcomes: Sequence[Outcome]) -> str:
    counts = Counter(each.status for each in outcomes)
    skipped = f", {counts['skipped']} skipped" if counts["skipped"] else ""
    return f"{counts['done']} done, {counts['unchanged']} unchanged, {counts['failed']} failed{skipped}"


def report_of(outcomes: Sequence[Outcome]) -> str:
    """As JSON."""
    files = [
        {
            "input": str(each.source),
            "output": each.output and str(each.output),
            "status": each.status,
            "seconds": round(each.seconds, 3),
            "messages": each.messages,
        }
        for each in outcomes
    ]
    return json.dumps({"counts": Counter(each.status for each in outcomes), "files": files}, indent=1) + "\n"
