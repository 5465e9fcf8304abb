"""Every route in the URLconf, and requests that would work on them: forms as the pages offer them, bodies by schema."""

import re
from dataclasses import dataclass
from html.parser import HTMLParser
from urllib.parse import urljoin

from django.urls import URLResolver, get_resolver


@dataclass
class Route:
    pattern: str
    view: object

    @property
    def model(self):
        owner = getattr(self.view, "model_admin", None) or getattr(self.view, "cls", None)
        return getattr(owner, "model", None)

    @property
    def names_an_object(self):
        return bool(re.search(r"<(int|path):", self.pattern))

    @property
    def is_list(self):
        actions = getattr(self.view, "actions", {})
        return actions.get("get") == "list" or self.view.__name__ == "changelist_view"

    @property
    def filters(self):
        """The names that a list takes in its query string."""
        if resource := getattr(self.view, "cls", None):
            return [*(resource.filterset.base_filters if resource.filterset else []), "pageToken"]
        admin = self.view.model_admin
        names = [getattr(entry, "parameter_name", f"{entry}__id__exact") for entry in admin.list_filter]
        return [*admin.extra_lookups, *names, "p", "o", "q"]

    @property
    def body(self):
        """The value that an API route takes, if any."""
        resource, verb = self.view.cls, self.view.initkwargs.get("verb")
        if verb:
            return verb.body or verb.query
        return ("post" in self.view.actions and resource.create_body) or getattr(resource, "body", None)

    def paths(self, samples, slug=None):
        """The route's path for each sample of its model."""
        last = r"<\w+:(object_id|id)>"
        for row in samples.rows[self.model] if self.model and re.search(last, self.pattern) else [samples.project]:
            path = re.sub(last, str(row.pk), self.pattern).replace("<slug:project>", slug or samples.project.slug)
            yield re.sub(r"<[\w:]+>", str(samples.pk), path)


def routes(patterns=None, prefix="/"):
    for entry in get_resolver().url_patterns if patterns is None else patterns:
        # A regular expression stands for the first of its alternatives, or for any text.
        pattern = re.sub(r"\(\?P<\w+>(\w*)[^)]*\)|[$^]", lambda match: match[1] or "", str(entry.pattern))
        if isinstance(entry, URLResolver):
            yield from routes(entry.url_patterns, prefix + pattern)
        else:
            yield Route(prefix + pattern, entry.callback)


def admin_routes():
    return [route for route in routes() if route.pattern.startswith("/admin/") and route.pattern != "/admin/login/"]


def api_routes():
    return [route for route in routes() if route.pattern.startswith("/v1/") and route.model]


class Offers(HTMLParser):
    """The forms and links of a page. Empty fields are filled in, and every address is the sample server's."""

    def __init__(self, path, html, samples):
        super().__init__()
        self.path, self.samples = path, samples
        self.forms, self.links, self.fields, self.open_field = [], [], {}, None
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        name, value = attrs.get("name"), attrs.get("value") or ""
        if tag == "form":
            self.fields, self.method = {}, (attrs.get("method") or "GET").upper()
            self.action = urljoin(self.path, attrs.get("action") or "")
            self.forms.append((self.method, self.action, self.fields, {}))
        elif link := (tag == "a" and attrs.get("href")) or attrs.get("hx-get"):
            self.links.append(urljoin(self.path, link))
        elif tag == "button" and self.forms and (name or "formaction" in attrs or "hx-post" in attrs):
            action = urljoin(self.path, attrs.get("formaction") or attrs.get("hx-post") or self.action)
            self.forms.append((self.method, action, self.fields, {name: value} if name else {}))
        elif tag == "option" and self.open_field:
            if "selected" in attrs or not self.fields[self.open_field]:
                self.fields[self.open_field] = value
        elif tag in ("select", "textarea") and name and "__prefix__" not in name:
            self.open_field = name
            self.fields[name] = "Text" if tag == "textarea" and "code" not in attrs.get("class", "") else ""
        elif tag == "input" and name and "__prefix__" not in name and attrs.get("type") not in ("file", "submit"):
            self._input(name, value, attrs)

    def _input(self, name, value, attrs):
        kind = attrs.get("type", "text")
        if kind in ("checkbox", "radio"):
            if "checked" in attrs or (value == str(self.samples.pk) and name not in self.fields):
                self.fields[name] = value or "on"
        elif "url" in name.lower():
            self.fields[name] = self.samples.url
        else:
            self.fields[name] = value or ("Text" if kind == "text" and "name" in name else "")

    def handle_data(self, data):
        if self.open_field and self.lasttag == "textarea" and data.strip():
            self.fields[self.open_field] = data.removeprefix("\n")

    def handle_endtag(self, tag):
        if tag in ("select", "textarea"):
            self.open_field = None

    def requests(self):
        return [(method, action, fields | button) for method, action, fields, button in self.forms]


class Bodies:
    """Bodies for a pydantic value: the smallest one, and one more for each id anywhere in it."""

    def __init__(self, value, samples, spec=None):
        self.schema, self.samples, self.spec = value.model_json_schema(), samples, spec or samples.spec

    def smallest(self, schema=None, name=""):
        schema = self._choices(self.schema if schema is None else schema)[0]
        if known := self._known().get(name):
            return known
        if "const" in schema or "enum" in schema:
            return schema.get("const") or schema["enum"][0]
        kind = schema.get("type")
        if kind == "object":
            parts, required = schema.get("properties", {}), schema.get("required", [])
            wanted = [key for key in parts if key in required or key in ("task", "models", "judge", "modelIdentifier")]
            if "models" in wanted and "modelIdentifier" in wanted:
                wanted.remove("modelIdentifier")
            return {key: self.smallest(parts[key], key) for key in wanted}
        if kind == "array":
            return [self.smallest(schema["items"], name)]
        if kind in ("integer", "number"):
            return self.samples.pk if is_id(name) else 1
        return True if kind == "boolean" else self.samples.url if "url" in name.lower() else "Text"

    def with_id(self, pk, schema=None, name="", depth=0):
        """Yields a field's name and a body in which that field is `pk`."""
        for choice in self._choices(self.schema if schema is None else schema) if depth < 8 else []:
            if choice.get("type") == "integer" and is_id(name):
                yield name, pk
            elif "items" in choice:
                yield from ((field, [part]) for field, part in self.with_id(pk, choice["items"], name, depth + 1))
            for key, inner in choice.get("properties", {}).items():
                for field, part in self.with_id(pk, inner, key, depth + 1):
                    body = self.smallest(choice) | {key: part}
                    if "dataset" in choice["properties"] and not body.keys() & {"dataset", "caseIds", "workflow"}:
                        body["caseIds"] = [self.samples.pk]
                    yield field, body

    def _known(self):
        return {
            **self.spec,
            "messages": [{"role": "user", "content": "Text"}, {"role": "assistant", "content": "Text"}],
            "config": {"type": "lookup", "rows": [], "default": "Text"},
            "judgmentScores": {"yes": 1, "no": 0},
            "step": 4,
        }

    def _choices(self, schema):
        if "$ref" in schema:
            return self._choices(self.schema["$defs"][schema["$ref"].rpartition("/")[2]])
        if parts := schema.get("anyOf") or schema.get("oneOf"):
            return [choice for part in parts for choice in self._choices(part)]
        return [schema]


def is_id(name):
    return name.endswith(("Id", "Ids")) or name == "baseline"
