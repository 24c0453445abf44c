"""The loop of correcting: which sentence comes next, the answers, and the labels' quality."""
