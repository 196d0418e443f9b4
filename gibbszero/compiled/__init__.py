"""What a GPU would run, from XLA's own compiler and without the card: `costs.compile_for` starts it."""
