"""How good an agent is: grades against perfect play, matches, ratings and reports."""
