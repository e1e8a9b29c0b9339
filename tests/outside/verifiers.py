"""Stripe's and Svix's own libraries verify the legacy signatures, and boto3 can publish to the local queue."""

import json
import os

import boto3
import stripe
from svix.webhooks import Webhook

from support import Api, Request, Subscriber, eventually, fetch

OLD_SECRET = "whsec_b2xkIHNlY3JldCBvZiB0aGUgc3Vic2NyaWJlcg=="
PAYLOAD = {"id": "evt_1", "name": "Zoë"}
api = Api(os.environ["HOOKLEDGER_URL"], os.environ["HOOKLEDGER_KEY"])
info = json.loads(fetch("GET", f"{api.url}/_dev/info", {"authorization": f"Bearer {api.key}"})[1])


def delivered(style: str) -> Request:
    subscriber = Subscriber(200)
    legacy = {"style": style, "secret": OLD_SECRET}
    api.call(
        "POST",
        "/webhook",
        {"merchant_id": style, "url": subscriber.url, "body": "raw", "legacy_signature": legacy},
        201,
    )
    event = json.dumps({"merchant_id": style, "event": "t", "data": PAYLOAD}, ensure_ascii=False)
    boto3.client("sqs", endpoint_url=info["sqs_endpoint"]).send_message(
        QueueUrl=info["ingest_queue_url"], MessageBody=event
    )
    return eventually(f"a delivery in the style of {style}", lambda: subscriber.requests)[0]


request = delivered("stripe")
assert stripe.WebhookSignature.verify_header(
    request.body, request.headers["stripe-signature"], OLD_SECRET, tolerance=60
)

request = delivered("svix")
Webhook(OLD_SECRET).verify(request.body, {name: value for name, value in request.headers.items() if "svix" in name})
assert json.loads(request.body) == PAYLOAD
