"""`replay --report`: one HTML page about a replay, gathered in flat memory."""
