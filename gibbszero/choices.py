"""Names and limits that both the library and `--help` need."""

PLATFORMS = ("cpu", "gpu", "tpu")
BASELINES = ("random", "rollout", "ismcts", "perfect", "minimax")
BUILT_IN = (*BASELINES, "hybrid")
COLOURS = ("black", "white")
PROTOCOLS = {"gtp": "go, hex and othello", "gomocup": "renju", "cs2": "othello"}
AXES = {"generations": "generation", "evaluations": "evaluations", "flops": "flops", "time": "seconds"}
"""What a report is drawn against, and each one's metric."""
PANELS = ("curves", "finals", "grid", "frontier")
"""The kinds of panel in a sweep's report."""
DIRECTIONS = ("higher", "lower")
LARGEST_FIGURE = 50
"""In inches."""
MOST_CELLS, MOST_WORKERS = 10_000, 1024
MOST_MEMBERS = 4096
MOST_POSITIONS = 10**8
TIMEOUT = 30.0
"""The seconds that an outside engine may take to answer, by default."""
GPUS = ("h100", "a100")
"""Those of gibbszero.training.compiled.gpus."""
EXPORT_FORMATS = ("npz", "orbax")
