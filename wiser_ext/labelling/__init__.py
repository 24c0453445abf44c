"""From a config to posterior datasets."""
