"""Starts MiniStack, corrected in the four places where it differs from AWS on this template."""

import json
from typing import Any

from ministack import app
from ministack.core import iam_actions
from ministack.services.cloudformation import provisioners

ACTIONS = {"INSERT": "PartiQLInsert", "UPDATE": "PartiQLUpdate", "DELETE": "PartiQLDelete"}
item_checks, resource_arn = iam_actions.dynamodb_transaction_checks, iam_actions.extract_resource_arn
iam_action = iam_actions.extract_iam_action
mappings = provisioners._RESOURCE_HANDLERS["AWS::Lambda::EventSourceMapping"]
create_mapping = mappings["create"]


def statement_checks(action: str, body: bytes, region: str, account: str) -> list[tuple[str, str]]:
    """AWS authorises PartiQL statement by statement, each on its own table."""
    if action not in ("dynamodb:BatchExecuteStatement", "dynamodb:ExecuteTransaction"):
        return list(item_checks(action, body, region, account))
    request = json.loads(body)
    statements = [entry["Statement"] for entry in request.get("Statements") or request["TransactStatements"]]
    tables = f"arn:aws:dynamodb:{region}:{account}:table/"
    return [(f"dynamodb:{ACTIONS[text.split()[0]]}", tables + text.split('"')[1]) for text in statements]


def action_without_batch(service: str, *rest: Any) -> Any:
    """AWS authorises an SQS batch as the single action."""
    action = iam_action(service, *rest)
    return action.removesuffix("Batch") if service == "sqs" and action else action


def arn_with_group(service: str, method: str, path: str, headers: Any, body: bytes, *rest: Any) -> str:
    """AWS authorises a schedule in its own group, not in `default`."""
    arn = str(resource_arn(service, method, path, headers, body, *rest))
    if service == "scheduler" and body:
        return arn.replace("/default/", f"/{json.loads(body).get('GroupName', 'default')}/")
    return arn


def create_mapping_with_numbers(logical_id: str, properties: dict[str, Any], *rest: Any) -> Any:
    """CloudFormation turns a parameter's text into a number."""
    scaling = {name: int(value) for name, value in properties["ScalingConfig"].items()}
    return create_mapping(logical_id, {**properties, "ScalingConfig": scaling}, *rest)


iam_actions.dynamodb_transaction_checks = statement_checks
iam_actions.extract_iam_action = action_without_batch
iam_actions.extract_resource_arn = arn_with_group
mappings["create"] = create_mapping_with_numbers
app.main()
