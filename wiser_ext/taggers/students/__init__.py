"""The small taggers that `wiser distil` makes. The quick one needs torch only for its training."""
