"""Game records: SGF and plain lists of moves, and for reading, Othello PGN, WTHOR and Piskvork's .psq."""

from envs import namespaces

__all__, __getattr__, __dir__ = namespaces.lazy(
    __name__,
    {
        "gibbszero.records.game": "GameRecord",
        "gibbszero.records.files": "parse_record read_record read_records write_record",
    },
)
