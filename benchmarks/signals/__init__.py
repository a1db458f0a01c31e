"""What signals for entities add to accuracy, and what they cost."""
