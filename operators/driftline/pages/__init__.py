"""What the replay's report and the console share: colours, charts and safe templates."""
