"""A text's words, for telling whether two texts say the same."""

import re

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # Thai, kana and Han, where each character counts as a word
_WORD = re.compile(rf"[^\W{_UNSPACED}]+|[{_UNSPACED}]")


def words(text: str) -> list[str]:
    """Without case or punctuation. A text that has no word counts as one."""
    return _WORD.findall(text.casefold()) or [text]
