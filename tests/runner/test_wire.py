import os

from hypothesis import given
from hypothesis import strategies as st

from nexjob_cli.runner import wire


@given(
    st.lists(
        st.tuples(st.binary(max_size=30), st.sampled_from([0, 1, 4061, 4062, 9000])), min_size=1, max_size=5
    ),
    st.sampled_from([1, 7, 35, 4096, 65536]),
)
def test_frames_and_output_come_apart_wherever_the_reads_fall(messages, read_size):
    mark = wire.new_mark()
    reader, writer = os.pipe()
    for output, size in messages:
        os.write(writer, output + b"\xf5")
        wire.write_frames(writer, mark, wire.SUCCEEDED, b"x" * size, 1, 0xF5 << 48)
    os.close(writer)
    frames, found, printed = wire.FrameReader(mark), [], b""
    while data := os.read(reader, read_size):
        for kind, payload, *times in frames.feed(data):
            if kind == wire.OUTPUT:
                printed += payload
            else:
                found.append((printed, payload, times))
                printed = b""
    os.close(reader)
    assert found == [(output + b"\xf5", b"x" * size, [1, 0xF5 << 48]) for output, size in messages]
