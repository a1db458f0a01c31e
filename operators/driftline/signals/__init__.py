"""Who is acting: the activity and reputation of entities, and the weights of both. No I/O."""
