"""What the supervisor, launchers and workers say to each other.

Downwards go length-prefixed `marshal` messages. Upwards go only fixed structs and JSON, because the
sender may be another user's process.

A worker gets its attempts in batches, and one *ticket* for each on a second socket. It reads a ticket
before each start. The supervisor holds the reading end too, so whatever tickets it reads back are
attempts that have not begun and never will. That costs one system call a job, and needs no lock.

A worker answers with marked *frames* inside its own output pipe. So each frame is also the boundary
between two jobs' output, survives the worker's death, and is read with hundreds of others at once.
"""

from __future__ import annotations

import marshal
import os
import struct

TYPE_CHECKING = False  # the launcher of commands does without `typing`
if TYPE_CHECKING:
    from typing import Any

NODE_VARIABLE = "NEXJOB_NODE"  # in every process of one daemon start
TREE_VARIABLE = "NEXJOB_TREE"  # in every process of one command or worker

LENGTH = struct.Struct("<I")
TICKET = struct.Struct("<I")  # the number of the batch whose next attempt may start

# Requests to a launcher.
SPAWN, FORK, RETIRE = range(3)
# Its notices: kind, the child's serial number, a value, the time.
NOTICE = struct.Struct("<BQiq")
READY, BORN, EXITED, NO_FOLDER, NO_USER, NO_PROGRAM = range(6)

# A worker's frames.
(
    OUTPUT,  # not a frame: the bytes between two
    PART,  # more of the payload follows
    SUCCEEDED,  # the payload is the result
    ENDED,  # the payload is a JSON object of the outcome's fields
    STARTED,
    PROGRESS,
    CHECKPOINT,
    STALE,  # its code has changed on disk, so the attempt was not begun
    LEAVING,  # this attempt is its last
) = range(9)
MARK_SIZE = 12
HEADER = struct.Struct("<BHIqq")  # kind, payload size, payload offset, started at, finished at
_MARK_START = b"\xf5"  # never occurs in UTF-8
_MAX_PAYLOAD = 4096 - MARK_SIZE - HEADER.size  # a pipe never interleaves writes of up to 4,096 bytes


def pack(message: Any) -> bytes:
    body = marshal.dumps(message, 4)  # the version that every supported Python reads
    return LENGTH.pack(len(body)) + body


def receive(fd: int, start: bytes = b"") -> Any:
    """The next message, of which `start` has been read already. It never reads past the message's end."""
    (size,) = LENGTH.unpack(_fill(fd, start, LENGTH.size))
    return marshal.loads(_fill(fd, b"", size))


def _fill(fd: int, start: bytes, size: int) -> bytearray:
    data = bytearray(start)
    while len(data) < size:
        more = os.read(fd, size - len(data))
        if not more:
            raise EOFError
        data += more
    return data


def new_mark() -> bytes:
    return _MARK_START + os.urandom(MARK_SIZE).hex()[: MARK_SIZE - 1].encode()


def write_frames(
    fd: int, mark: bytes, kind: int, payload: bytes = b"", started: int = 0, finished: int = 0
) -> None:
    offset = 0
    while len(payload) - offset > _MAX_PAYLOAD:
        part = payload[offset : offset + _MAX_PAYLOAD]
        os.write(fd, mark + HEADER.pack(PART, _MAX_PAYLOAD, offset, 0, 0) + part)
        offset += _MAX_PAYLOAD
    os.write(
        fd, mark + HEADER.pack(kind, len(payload) - offset, offset, started, finished) + payload[offset:]
    )


class FrameReader:
    """Splits what a worker's pipe delivers into (kind, payload, started, finished), in order."""

    def __init__(self, mark: bytes) -> None:
        self._mark = mark
        self._unfinished = b""
        self._parts = bytearray()

    def feed(self, data: bytes) -> list[tuple[int, bytes, int, int]]:
        output, *pieces = self._whole_frames(self._unfinished + data).split(self._mark)
        frames = [(OUTPUT, output, 0, 0)] if output else []
        unpack, body = HEADER.unpack_from, HEADER.size
        for piece in pieces:
            if len(piece) < body:
                continue
            kind, size, offset, started, finished = unpack(piece)
            payload = piece[body : body + size]
            if kind == PART:
                self._parts[offset:] = payload  # also discards a message that a signal cut short
            elif offset:
                frames.append((kind, bytes(self._parts[:offset]) + payload, started, finished))
                self._parts.clear()
            else:
                frames.append((kind, payload, started, finished))
            if len(piece) > body + size:
                frames.append((OUTPUT, piece[body + size :], 0, 0))
        return frames

    def _whole_frames(self, data: bytes) -> bytes:
        """Holds back a frame, or what may be the start of a mark, that the read cut in two."""
        end = 0
        last = data.rfind(self._mark)
        if last >= 0:
            end = last + MARK_SIZE + HEADER.size
            if end <= len(data):
                end += HEADER.unpack_from(data, last + MARK_SIZE)[1]
        cut = last if end > len(data) else data.rfind(_MARK_START, max(end, len(data) - MARK_SIZE))
        if cut < 0 or not self._mark.startswith(data[cut : cut + MARK_SIZE]):
            cut = len(data)
        self._unfinished = data[cut:]
        return data[:cut]
