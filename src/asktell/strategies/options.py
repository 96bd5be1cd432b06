"""What the built-in strategies' settings have in common."""

EVERYTHING = frozenset({"objectives", "limits"})  # that a strategy can list in `supports`


def usable_device(device: str) -> str:
    """The name of a device, once it is known to work. The CPU needs no check, and so no import of torch."""
    if device != "cpu":
        from asktell.surrogate.isolation import check_device

        check_device(device)
    return str(device)
