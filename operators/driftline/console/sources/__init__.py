"""Where decisions come from, and where what people decide goes."""
