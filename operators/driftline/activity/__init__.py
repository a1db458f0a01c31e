"""How workers and servers share what they count, through the topic `NAME.activity`."""
