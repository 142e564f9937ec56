"""`gpjax-mm info`."""

import json
from argparse import Namespace
from typing import Any

from gpjax_mm.workflows.describe import describe

_SHOWN_ITEMS = 6


def run(options: Namespace) -> int:
    facts = describe(options.file)
    if options.json:
        print(json.dumps(facts))
    else:
        for name, value in facts.items():
            if value not in (None, [], {}):
                print(f"{name.replace('_', ' ')}: {_brief(value)}")
    return 0


def _brief(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.6g}"
    if isinstance(value, dict):
        if "id" in value:
            return str(value["id"])
        nested = any(isinstance(item, dict) for item in value.values())
        return ", ".join(key if nested else f"{key} {_brief(item)}" for key, item in value.items())
    if isinstance(value, list):
        rest = f", ... {len(value)} in all" if len(value) > _SHOWN_ITEMS else ""
        return f"[{', '.join(map(_brief, value[:_SHOWN_ITEMS]))}{rest}]"
    return str(value)
