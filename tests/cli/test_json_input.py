import io
import json
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nexjob_cli.cli.json_input import JsonReader
from nexjob_cli.model.errors import InputError


def records(data):
    return list(JsonReader(io.BytesIO(data), "file").records())


class Endless(io.RawIOBase):
    def __init__(self, start, repeated):
        self._next, self._block = start, repeated * 100

    def readable(self):
        return True

    def readinto(self, buffer):
        pending = self._next or self._block
        piece, self._next = pending[: len(buffer)], pending[len(buffer) :]
        buffer[: len(piece)] = piece
        return len(piece)


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (b'{"a": 1}\n\n  2\t\n"x"', [(1, {"a": 1}), (3, 2), (4, "x")]),
        (b'\xef\xbb\xbf"Zo\xc3\xab"\r\n2\r\n', [(1, "Zoë"), (2, 2)]),
        (b'{\n "a": 1\n}\n{\n "a": 2\n}\n', [(1, {"a": 1}), (4, {"a": 2})]),
        (b"[\n 1,\n [2]\n]\n", [(2, 1), (3, [2])]),
        (b"[1, 2]\n\n", [(1, 1), (1, 2)]),
        (b"[1, 2]\n[3]\n", [(1, [1, 2]), (2, [3])]),
        (b" [ ] ", []),
        (b"\n", []),
    ],
)
def test_records_are_json_lines_or_one_array(data, expected):
    assert records(data) == expected


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b'1\n{"NaN": NaN}', "line 2, column 9: NaN is not JSON"),
        (b"[1,\n -Infinity]", "line 2, column 2: -Infinity is not JSON"),
        (b"[1,\n2,\n]", "line 3, column 1: invalid JSON: remove the comma before ']'"),
        (b"[1 2]", "column 4: invalid JSON: expected ',' or ']'"),
        (b"[1,", "it ends too early"),
        (b"[1] 2", "more after the end of the array"),
        (b"2026-01-01\n", "column 5: invalid JSON: expected the line to end"),
        (b"// exported\n1", "JSON has no comments"),
        (b'1\n"caf\xe9"', "line 2, column 5: this is not UTF-8"),
        (b"1\n" + b"[" * 100_000, "line 2, column 1: input is nested deeper than the limit of 100"),
        (b"9" * 5000, "too many digits"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mistake_is_given_with_its_place(data, message):
    with pytest.raises(InputError) as caught:
        records(data)
    assert message in str(caught.value)


@pytest.mark.parametrize(("start", "repeated"), [(b'"', b"x"), (b'{"a": [', b'"' + b"x" * 99 + b'", ')])
def test_an_endless_value_is_refused_by_its_size(start, repeated):
    with pytest.raises(InputError, match="limit of 1 MiB"):
        JsonReader(io.BufferedReader(Endless(start, repeated)), "file").only_value()


@pytest.mark.parametrize(("start", "end"), [(b"", b"\n"), (b"[", b",\n")])
def test_records_stream_in_bounded_memory_and_keep_their_lines(start, end):
    record = json.dumps("x" * 10_000).encode() + end
    stream = JsonReader(io.BufferedReader(Endless(start, record)), "file").records()
    tracemalloc.start()
    try:
        for number in range(1, 10_001):  # 100 MB
            assert next(stream) == (number, "x" * 10_000)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 << 20


@given(st.text('[]{}",:\\ \n\r1e-.Nanultrue', max_size=20))
def test_any_text_gives_records_or_a_message(text):
    try:
        found = records(text.encode())
    except InputError as error:
        assert str(error).startswith("file: line ")
    else:
        assert [line for line, _ in found] == sorted(line for line, _ in found)


@pytest.mark.parametrize(
    "large",
    ['"' + "x" * 900_000 + '"', "[" + "1," * 450_000 + "1]", "0." + "5" * 900_000],
    ids=["text", "list", "number"],
)
@pytest.mark.parametrize("layout", ["{0}\n{0}\n7\n", "7\n{0}\n{0}", "[7,\n{0},{0}]"])
def test_a_large_value_is_read_whole_wherever_it_lies(large, layout):
    values = [value for _, value in records(layout.format(large).encode())]
    values.remove(7)
    assert values == [json.loads(large)] * 2
