from hypothesis import given
from hypothesis import strategies as st

from nexjob_cli.execution.capture import Capture
from nexjob_cli.model.attempt import Attempt
from tests.execution.rig import make_task, stored_output


@given(st.integers(0, 200), st.lists(st.tuples(st.binary(max_size=150), st.booleans())))
def test_the_store_ends_up_with_the_head_and_tail_whenever_chunks_are_taken(limit, writes):
    capture = Capture(Attempt(1, 1, make_task("/", command="true", output_limit=limit)))
    chunks = []
    for data, is_taken in writes:
        capture.add(data)
        if is_taken:
            chunks += capture.take()
    stored = stored_output(chunks + capture.take())
    printed, kept = b"".join(data for data, _ in writes), b"".join(stored.values())
    assert all(printed[offset : offset + len(data)] == data for offset, data in stored.items())
    assert len(kept) <= limit
    if len(printed) <= limit:
        assert kept == printed
    else:
        assert kept.startswith(printed[: limit // 2])
        assert kept.endswith(printed[len(printed) - limit * 2 // 5 :])


def test_output_is_stored_in_small_pieces_however_much_is_kept():
    capture = Capture(Attempt(1, 1, make_task("/", command="true", output_limit=8 << 20)))
    capture.add(bytes(8 << 20))
    sizes = [len(chunk.data) for chunk in capture.take()]
    assert sum(sizes) == 8 << 20
    assert max(sizes) <= 64 << 10
