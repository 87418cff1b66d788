"""Statistics and charts of episodes, and what a game adds to them. It needs the ``zoo`` extra."""
