"""What a sender gains by adding good content to bad."""
