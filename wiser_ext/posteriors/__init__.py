"""From text and rules to posterior datasets."""
