"""A model as a table for terminals."""

import textwrap
from typing import Any

from betaline.terminal import printable, text_table


def summary_text(model: dict[str, Any]) -> str:
    """`model` is as JSON has it."""
    lines = [f"{model['name']}@{model['version']}  {model['family']}  {printable(model['formula'])}"]
    if model["rows"]:
        lines.append(f"Rows: {model['rows']['used']} used, {model['rows']['dropped']} left out")
    if absorbed := model.get("absorbed"):
        lines.append(
            "Absorbed: " + ", ".join(f"{printable(name)} ({count} levels)" for name, count in absorbed.items())
        )
    if model["positive_class"] is not None:
        lines.append(f"Event: {printable(model['positive_class'])}")
    if model["options"]["penalty"]:
        lines.append(f"Penalty: {printable(model['options']['penalty'])}")
    lines += ["", *text_table(model["coefficients"]), ""]
    if model.get("by"):
        lines += _groups(model)
    groups = [
        {"group": name, "levels": len(group["levels"])} | {key: group[key] for key in ("variance", "std_dev")}
        for name, group in model["learnt"].items()
        if name.startswith("(1 | ")
    ]
    lines += [*text_table(groups), ""] if groups else []
    figures = [f"{name}={printable(value)}" for name, value in model["statistics"].items() if value is not None]
    lines += textwrap.wrap("  ".join(figures), 100)
    lines += [f"Warning ({printable(each['code'])}): {printable(each['message'])}" for each in model["warnings"]]
    return "\n".join(lines) + "\n"


def _groups(model: dict[str, Any]) -> list[str]:
    rows = [
        {"group": each["group"], "rows": each["rows"], "deviance": (each["statistics"] or {}).get("deviance")}
        | {"reason": each["reason"] or ""}
        for each in model["groups"]
    ]
    shown = f"{len(rows)} of {model['group_count']} groups by {printable(', '.join(model['by']))}:"
    return [shown, *text_table(rows), "", "Average over all the groups:", *text_table(model["average"]), ""]
