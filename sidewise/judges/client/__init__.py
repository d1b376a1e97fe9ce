"""One client for OpenAI-compatible endpoints and Anthropic's."""

from sidewise.judges.client.accounts import Budget, FolderCache, Meter
from sidewise.judges.client.calls import STOPPED, Client, Model
from sidewise.judges.client.endpoints import Endpoint, configured_endpoints, find_endpoint
from sidewise.judges.client.messages import Halt, Image, ModelError, OverBudget, Part, Reply, Request

__all__ = [
    "STOPPED",
    "Budget",
    "Client",
    "Endpoint",
    "FolderCache",
    "Halt",
    "Image",
    "Meter",
    "Model",
    "ModelError",
    "OverBudget",
    "Part",
    "Reply",
    "Request",
    "configured_endpoints",
    "find_endpoint",
]
