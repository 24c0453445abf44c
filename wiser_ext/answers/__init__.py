"""What people have answered, and the types that they answer about."""
