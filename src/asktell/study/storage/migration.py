"""Older formats in today's terms.

The journal is never rewritten: its old entries are upgraded as they are read. The state is upgraded in the
transaction of the first write.
"""

from typing import Any


def upgrade_state(state: dict[str, str], version: int) -> dict[str, str]:
    """The rows of `asktell_state` in today's format."""
    state = dict(state)
    if version < 2:
        # Every write of format 1 begins by locking the row "reserved". Without that row, an older program
        # that still has the study open gets an error, and cannot write.
        state["next_free_id"] = state.pop("reserved")
        state["format"] = "2"
    return state


def upgrade_entry(data: dict[str, Any]) -> None:
    """Brings a journal entry up to date, in place. Those of format 1 do not name their kind."""
    if "kind" in data:
        return
    data["kind"] = "trial" if "id" in data else "definition"
    if "runner" in data:
        data["claim"] = {"run": data.pop("runner")}
