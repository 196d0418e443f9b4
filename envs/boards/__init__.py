"""What board games share: their base class, bitboards and pictures."""
