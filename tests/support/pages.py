"""Reading a page without a browser."""

import re
from html import unescape

from django.utils.html import strip_tags


def text_of(response):
    """What the page's main part says, on one line."""
    assert response.status_code == 200, response.status_code
    html = response.content.decode().split('id="main"')[-1]
    return " ".join(unescape(strip_tags(re.sub("(?s)<script.*?</script>", "", html).replace("<", " <"))).split())
