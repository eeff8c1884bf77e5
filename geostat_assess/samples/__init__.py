"""The samples as models see them: checked columns, drift terms and merged replicates."""
