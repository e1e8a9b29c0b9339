"""Starts MiniStack, with its IAM check taught how AWS authorises PartiQL: statement by statement."""

import json

from ministack import app
from ministack.core import iam_actions

ACTIONS = {"INSERT": "PartiQLInsert", "UPDATE": "PartiQLUpdate", "DELETE": "PartiQLDelete"}
item_checks = iam_actions.dynamodb_transaction_checks


def checks(action: str, body: bytes, region: str, account: str) -> list[tuple[str, str]]:
    if action not in ("dynamodb:BatchExecuteStatement", "dynamodb:ExecuteTransaction"):
        return list(item_checks(action, body, region, account))
    request = json.loads(body)
    statements = [entry["Statement"] for entry in request.get("Statements") or request["TransactStatements"]]
    tables = f"arn:aws:dynamodb:{region}:{account}:table/"
    return [(f"dynamodb:{ACTIONS[text.split()[0]]}", tables + text.split('"')[1]) for text in statements]


iam_actions.dynamodb_transaction_checks = checks
app.main()
