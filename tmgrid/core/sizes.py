"""Amounts as people read them."""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def size_text(size: float) -> str:
    unit, factor = next((pair for pair in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6)) if size >= pair[1]), ("kB", 1e3))
    return f"{size / factor:.{1 if size < 100 * factor else 0}f} {unit}"


def age_text(hours: float) -> str:
    if hours < 0:
        return f"{-hours:.0f} h ahead"
    return f"{hours:.0f} h old" if hours < 48 else f"{hours / 24:,.0f} days old"
