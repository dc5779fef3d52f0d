"""TODO."""

from kenning.server.routing import Routes

routes = Routes("/api/v1/kenning")
