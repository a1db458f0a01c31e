"""Judging an event by its worst part, so that good content cannot outvote bad."""
