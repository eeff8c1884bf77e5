"""Self-contained HTML reports, and their figures as files."""
