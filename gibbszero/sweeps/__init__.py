"""Studies of many runs: reading one, running its cells, and comparing its arms."""
