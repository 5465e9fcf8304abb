import socket

import pytest


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch):
    """Whatever a page does with the forms that these tests submit, it reaches no other machine."""
    resolve = socket.getaddrinfo

    def guarded(host, *arguments, **options):
        if host not in ("127.0.0.1", "localhost", None):
            raise socket.gaierror(f"{host} is not on this machine")
        return resolve(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
