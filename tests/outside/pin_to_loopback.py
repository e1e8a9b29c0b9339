"""Schemathesis hooks. Every subscriber URL is on loopback, and the key in use is never revoked."""

import os
from typing import Any

import schemathesis

from support import Api, Subscriber

SUBSCRIBER = Subscriber(404, 503, 404, 200, 404)
api = Api(os.environ["HOOKLEDGER_URL"], os.environ["HOOKLEDGER_KEY"])
OWN_KEY = next(key["id"] for key in api.call("GET", "/key")["data"] if key["name"] == "admin")


def pinned(value: object) -> object:
    if isinstance(value, dict):
        return {name: SUBSCRIBER.url if name in ("url", "token_url") else pinned(item) for name, item in value.items()}
    return [pinned(item) for item in value] if isinstance(value, list) else value


@schemathesis.hook
def before_call(context: Any, case: Any, kwargs: Any) -> None:
    if isinstance(case.body, dict | list):
        case.body = pinned(case.body)
    if str((case.path_parameters or {}).get("id")).strip().lower() == OWN_KEY:
        case.path_parameters["id"] = "key_" + "0" * 26
