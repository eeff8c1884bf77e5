"""Functions that draw arrays and tables on axes. Matplotlib is imported only when needed."""
