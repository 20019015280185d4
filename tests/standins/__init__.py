"""Loopback servers that stand in for the data services."""

from tests.standins.server import Reply, Server, serve_files

__all__ = ["Reply", "Server", "serve_files"]
