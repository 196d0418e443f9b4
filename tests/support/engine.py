"""A GTP engine for Hex 3x3 that takes the first free cell, or misbehaves as its argument says."""

import sys
import time

fault, taken = sys.argv[1], set()
print("A banner")
for line in sys.stdin:
    command, *words = line.split()
    answer = "= "
    if command == "clear_board":
        taken = set()
    elif command == "play":
        taken.add(words[1])
        answer = "? illegal move" if fault == "refuse" else answer
    elif command == "boardsize" and (fault == "size" or words != ["3", "3"]):
        answer = "? unacceptable size"
    elif command == "genmove":
        if fault == "hang":
            time.sleep(600)
        if fault == "exit":
            sys.exit("out of cheese")
        while fault == "chatter":
            print("thinking")
        move = next(c + r for r in "123" for c in "abc" if (c + r in taken) == (fault == "illegal"))
        taken.add(move)
        answer += {"resign": "resign", "nonsense": "\N{SNOWMAN}"}.get(fault, move.upper())
    print(answer, end="\r\n\r\n", flush=True)
