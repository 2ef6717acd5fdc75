import pytest

from collectors.output.markdown import code, escape


@pytest.mark.parametrize(
    ("text", "escaped"),
    [
        ("/merge", r"\/merge"),
        (" \n\t/merge", r"\/merge"),
        ("src/k.cu\n/merge\r/close", "src/k.cu /merge /close"),
        ("- item", r"\- item"),
        ("<b>*a*|[b](c) #1 !2", r"\<b\>\*a\*\|\[b\](c) \#1 \!2"),
        ("@all", "@\u200ball"),
        ("https://example.invalid", "https:\u200b//example.invalid"),
    ],
)
def test_text_starts_no_command_markup_mention_or_link(text, escaped):
    assert escape(text) == escaped


def test_a_name_cannot_leave_its_code_span_its_cell_or_its_line():
    assert code("a``b|c") == r"``` a``b\|c ```"
    assert "\n" not in code("k\n/merge")
