"""The default map model: kriging with a learned drift, a local error scale and a splice."""
