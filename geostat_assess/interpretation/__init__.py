"""How a fitted model depends on its features, or on components derived from them."""
