"""What the fold keeps of its past: commands, undos in force, and statistics of labellers."""
