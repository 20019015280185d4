"""Addresses as they may be shown or stored."""

import re


def without_secrets(text: str) -> str:
    """Any address in the text loses its user, password, query and fragment."""
    return re.sub(r"(?<=://)(?:[^?#\n]*@)?([^\s?#]*)\S*", r"\1", text)
