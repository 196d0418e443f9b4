"""Go: its rules, and its tools."""
