"""Where to sample next, what that would gain, and what the present samples are worth."""
