"""An attempt's output, cut down to its head and tail."""

from nexjob_cli.model.attempt import Attempt, Chunk

# The store drops whole chunks, so the tail goes in pieces, and at most one piece too much is lost.
_TAIL_PIECES = 16
_LARGEST_PIECE = 32 * 1024  # readers take whole chunks, so this bounds their memory


class Capture:
    def __init__(self, attempt: Attempt) -> None:
        limit = attempt.task.launch.output_limit
        self._attempt = attempt
        self._head_limit = limit // 2
        self._tail_limit = limit - self._head_limit
        self._tail_piece = max(1, min(_LARGEST_PIECE, self._tail_limit // _TAIL_PIECES))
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
        head_offset = min(self._printed, self._head_limit) - len(self._head)
        head = self._cut(self._head, head_offset, _LARGEST_PIECE)
        tail = self._cut(self._tail, self._printed - len(self._tail), self._tail_piece)
        if tail and (tail_start := self._printed - self._tail_limit) > self._head_limit:
            tail[0] = tail[0]._replace(drop=(self._head_limit, tail_start))
        return head + tail

    def _cut(self, data: bytearray, offset: int, size: int) -> list[Chunk]:
        starts = range(0, len(data), size)
        chunks = [Chunk(self._attempt, offset + start, bytes(data[start : start + size])) for start in starts]
        data.clear()
        return chunks
