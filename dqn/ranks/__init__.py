"""One run on several processes: how they meet, what they exchange, and how they notice a loss."""
