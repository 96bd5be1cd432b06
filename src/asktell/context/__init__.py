"""What a strategy sees: results in normalized form. Nothing here knows of a study."""

from asktell.context.context import Context, Strategy

__all__ = ["Context", "Strategy"]
