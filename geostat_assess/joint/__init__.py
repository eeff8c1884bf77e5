"""What is read off correlated fields: joint exceedance, volume and change."""
