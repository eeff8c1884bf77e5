"""One kriging model of several correlated fields: substances, depth layers or periods."""
