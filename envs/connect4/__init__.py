"""Connect Four: its rules, its extra planes, its pictures and its tools."""
