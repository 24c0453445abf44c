"""The kinds of rule that come with the package."""
