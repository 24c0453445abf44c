"""The taggers: their networks, training, archives, students and exports, and tagging with any of them."""
