"""Turns records into the lines of JSON that the page reads."""

from io import BytesIO

from agentd.runtime.replay import records
from agentd.runtime.replay.records import TOPICS, encode, with_topic
from agentd.runtime.replay.sites import SiteFollower
from agentd.trees.outline import outline

SITE_WIDTH = 400


def line_of(record: records.Record) -> bytes:
    """Empty for a record that the page sees only through the site's pictures."""
    if isinstance(record, records.Grid | records.Wanted):
        return b""
    shown: object = record
    if isinstance(record, records.Tree):
        tree = record.tree
        shown = {
            "tick": record.tick,
            "name": tree.name,
            "about": tree.about,
            "rows": outline(tree.nodes),
            "sources": [str(node.source) for node in tree.nodes],
            "types": [node.type for node in tree.nodes],
        }
    return with_topic(TOPICS[type(record)], encode(shown)) + b"\n"


def site_line(site: SiteFollower, tick: int) -> bytes:
    picture = BytesIO()
    site.picture(SITE_WIDTH).save(picture, "WEBP", quality=80, method=0)
    return encode({"topic": "site", "tick": tick, "format": "webp", "data": picture.getvalue()}) + b"\n"
