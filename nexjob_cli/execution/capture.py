"""An attempt's output, cut down to its head and tail."""

from nexjob_cli.model.attempt import Attempt, Chunk

# The store drops whole chunks, so the tail goes in pieces, and at most one piece too much is lost.
_TAIL_PIECES = 16


class Capture:
    def __init__(self, attempt: Attempt) -> None:
        limit = attempt.task.launch.output_limit
        self._attempt = attempt
        self._head_limit = limit // 2
        self._tail_limit = limit - self._head_limit
        self._head = bytearray()  # these two hold only what has not been taken
        self._tail = bytearray()
        self._printed = 0

    def add(self, data: bytes) -> None:
        room = max(0, self._head_limit - self._printed)
        self._printed += len(data)
        self._head += data[:room]
        self._tail += data[room:]
        if len(self._tail) > self._tail_limit:
            del self._tail[: len(self._tail) - self._tail_limit]

    def take(self) -> list[Chunk]:
        chunks = []
        if self._head:
            offset = min(self._printed, self._head_limit) - len(self._head)
            chunks.append(Chunk(self._attempt, offset, bytes(self._head)))
        tail_start = self._printed - self._tail_limit
        drop = (self._head_limit, tail_start) if tail_start > self._head_limit else None
        offset = self._printed - len(self._tail)
        size = max(1, self._tail_limit // _TAIL_PIECES)
        for start in range(0, len(self._tail), size):
            chunks.append(Chunk(self._attempt, offset + start, bytes(self._tail[start : start + size]), drop))
            drop = None
        self._head.clear()
        self._tail.clear()
        return chunks
