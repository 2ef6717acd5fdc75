"""A page in a browser's tab, without the browser: its text, its links, and its forms as they would be sent."""

import re
from html import unescape
from html.parser import HTMLParser
from urllib.parse import urlencode, urljoin

from django.contrib.auth.models import User
from django.test import Client
from django.utils.html import strip_tags


def signed_in(name="root", **fields):
    client = Client(enforce_csrf_checks=True, raise_request_exception=False)
    client.force_login(User.objects.create_user(name, **{"is_superuser": True} | fields))
    return client


def plain(html):
    return " ".join(unescape(strip_tags(html)).split())


class Tab(HTMLParser):
    def __init__(self, client, path, response=None):
        super().__init__()
        response = response or client.get(path, follow=True)
        self.client, self.status, self.html = client, response.status_code, response.content.decode()
        hops = getattr(response, "redirect_chain", None)
        self.path = urljoin(path, hops[-1][0]) if hops else path
        self.text, self._forms, self._open = plain(self.html), [], None
        self.feed(self.html)

    @property
    def message(self):
        return plain(" ".join(re.findall(r'<p class="flash[^>]*>(.*?)</p>', self.html)))

    @property
    def claims_success(self):
        return bool(re.search(r'<p class="flash( success)?"', self.html))

    def find(self, pattern):
        return [plain(found) for found in re.findall(pattern, self.html, re.DOTALL)]

    def link(self, label):
        links = re.findall(r'<a [^>]*href="([^"]*)"[^>]*>(.*?)</a>', self.html, re.DOTALL)
        return next(urljoin(self.path, unescape(url)) for url, text in links if plain(text).startswith(label))

    def follow(self, label):
        return Tab(self.client, self.link(label))

    def press(self, label, **typed):
        """Send the first form that has this button. False unticks a box."""
        form, button = next(
            (form, button)
            for form in self._forms
            for button in form["buttons"]
            if button["text"].startswith(label)
        )
        assert set(typed) <= form["names"], f"the form has only {form['names']}"
        sent = form["values"] | ({button["name"]: button["value"]} if "name" in button else {}) | typed
        sent = {name: "on" if value is True else value for name, value in sent.items() if value is not False}
        path = urljoin(self.path, form.get("action", ""))
        if form.get("method") != "post":
            return Tab(self.client, f"{path.partition('?')[0]}?{urlencode(sent)}")
        return Tab(self.client, path, self.client.post(path, sent, follow=True))

    def handle_starttag(self, tag, pairs):
        attributes = dict(pairs)
        if tag == "form":
            self._forms.append(attributes | {"values": {}, "names": set(), "buttons": []})
        if not self._forms or "disabled" in attributes:
            return
        form, name = self._forms[-1], attributes.get("name")
        if tag == "button":
            form["buttons"].append(button := attributes | {"text": ""})
            self._open = button, "text"
        elif tag in ("input", "select", "textarea") and name:
            form["names"].add(name)
            self._name, self._open = name, (form["values"], name) if tag == "textarea" else None
            is_box = attributes.get("type") in ("checkbox", "radio")
            if tag != "select" and (not is_box or "checked" in attributes):
                form["values"][name] = attributes.get("value") or "on" * is_box
        elif tag == "option" and ("selected" in attributes or self._name not in form["values"]):
            form["values"][self._name] = attributes.get("value") or ""
            self._open = None if "value" in attributes else (form["values"], self._name)

    def handle_data(self, text):
        if self._open:
            self._open[0][self._open[1]] += text.removeprefix("\n")

    def handle_endtag(self, tag):
        self._open = None
