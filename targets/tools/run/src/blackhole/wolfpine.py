"""Serves rma-run's reads, writes and clock steps from wolfpine's Blackhole.

The arguments are the tiles, as X,Y. A request is REQUEST, followed for a write by its bytes. The
answer is the bytes of a read, and then one zero byte. The first such byte says that the chip is built.
"""

import os
import struct
import sys

REQUEST = struct.Struct("<cBBII")


def serve(tiles: list[tuple[int, int]]) -> None:
    requests, answers = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What the simulator prints must not pass for an answer.
    from framework.device.blackhole import Blackhole

    chip = Blackhole(tensix_coords=tiles)
    chip.reset()
    for coordinates in tiles:
        # On the chip the NoC reaches a tile's registers too, and the driver reads a peer's counters.
        tile = chip.tile_directory[coordinates]
        tile.noc0_router.attached_memory = tile.tensix_mem

    answer = b""
    while True:
        answers.write(answer + b"\0")
        answers.flush()
        request, answer = requests.read(REQUEST.size), b""
        if not request:
            return
        kind, x, y, address, count = REQUEST.unpack(request)
        if kind == b"r":
            answer = bytes(chip.read((x, y), address, count))
        elif kind == b"w":
            chip.write((x, y), address, requests.read(count))
        else:
            chip.run(count)


serve([(int(x), int(y)) for x, y in (tile.split(",") for tile in sys.argv[1:])])
