"""The body of a Slack incoming webhook, which Mattermost and Rocket.Chat take too."""

from html import escape
from typing import NamedTuple

from collectors.wording import shorten

_MAX_LINES = 10


class Line(NamedTuple):
    title: str
    url: str
    text: str


def slack_body(headline: str, lines: list[Line]) -> dict[str, object]:
    """Other people's text goes only where Slack reads no markup, so a name cannot call a channel."""
    blocks = [_plain(headline)]
    for line in lines[:_MAX_LINES]:
        link: dict[str, object] = {
            "type": "context",
            "elements": [{"type": "mrkdwn", "text": f"<{line.url}|Open in Boundwatch>"}],
        }
        blocks += [_plain(f"{shorten(line.title, 300)}\n{line.text}"), link]
    blocks += [_plain(f"And {len(lines) - _MAX_LINES:,} more.")] if len(lines) > _MAX_LINES else []
    summary = ": ".join([headline, *(line.title for line in lines[:1])])
    return {"text": escape(shorten(summary, 300), quote=False), "mrkdwn": False, "blocks": blocks}


def _plain(text: str) -> dict[str, object]:
    return {"type": "section", "text": {"type": "plain_text", "text": shorten(text, 2500), "emoji": False}}
