"""The review app and the tagging server."""
