"""Readers and downloaders, a module per provider or format."""
