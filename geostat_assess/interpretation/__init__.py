"""What a fitted model does with its features, or with components of them."""
