"""Text, URLs, e-mail and named values as hashed sparse rows."""
