"""Statistics of rules and data, for finding what to fix."""
