import io
from contextlib import redirect_stdout

from basket_spark import terminal


def test_a_name_that_the_terminal_cannot_show_is_escaped():
    with redirect_stdout(io.TextIOWrapper(io.BytesIO(), "cp1252")) as screen:
        terminal.result("café 茶")
    assert screen.buffer.getvalue().strip() == b"caf\xe9 \\u8336"
