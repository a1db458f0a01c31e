"""The scoring step that every way in calls, and the decisions that it makes."""
