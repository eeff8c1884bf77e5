"""What a fitted model owes to the maps, areas and scores that are made from it."""
