"""HTTP: the review page's routes and the tagging server."""
