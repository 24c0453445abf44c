"""Registry, config, errors, tag schemes, span metrics and chain kernels."""
