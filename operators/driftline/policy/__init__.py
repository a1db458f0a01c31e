"""Rules and lists: the team's own orders, which set the action and teach the model nothing."""
