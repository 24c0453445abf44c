"""From text and rules to posterior datasets, and from those to a tagger's examples."""
