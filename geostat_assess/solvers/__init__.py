"""Arrays in, arrays out: correlation tables, kriging systems and the likelihood."""
