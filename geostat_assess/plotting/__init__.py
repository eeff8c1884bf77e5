"""Arrays in, axes out. Matplotlib is imported only when a figure is drawn."""
