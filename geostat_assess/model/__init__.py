"""The interfaces through which maps, areas and scores use a fitted model."""
