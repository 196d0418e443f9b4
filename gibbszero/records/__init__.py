"""Game records: SGF and plain lists of moves, and for reading, Othello PGN, WTHOR and Piskvork's .psq."""
