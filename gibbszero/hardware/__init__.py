"""What a run runs on: devices, hosts and their launchers, memory, and the compile cache."""
