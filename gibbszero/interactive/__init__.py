"""Looking at games and searches, and playing against an agent."""
