"""Uses a stack that was deployed into MiniStack, as its first user would. MiniStack's clock cannot be moved."""

import json
import os
import subprocess
import sys
from typing import Any

import boto3
from botocore.exceptions import ClientError

from support import Api, Subscriber, eventually, fetch

BINARY, STACK = sys.argv[1:]
ENDPOINT = os.environ["AWS_ENDPOINT_URL"]


def hookledger(*arguments: str) -> str:
    return subprocess.run([BINARY, *arguments, "--stack", STACK], check=True, stdout=subprocess.PIPE, text=True).stdout


def physical_id(logical_id: str) -> str:
    resources = boto3.client("cloudformation").describe_stack_resources(StackName=STACK)["StackResources"]
    return str(next(found["PhysicalResourceId"] for found in resources if found["LogicalResourceId"] == logical_id))


def a_retry_a_replay_and_their_audit(api: Api) -> None:
    subscriber = Subscriber(503, 200)
    api.call("POST", "/webhook", {"merchant_id": "m", "url": subscriber.url}, 201)
    event = {"merchant_id": "m", "event": "invoice.paid", "session_id": "cs_1", "data": {"amount": 42}}
    boto3.client("sqs").send_message(QueueUrl=outputs["IngestQueueUrl"], MessageBody=json.dumps(event))
    row_id = eventually("an event from SQS is POSTed", lambda: subscriber.requests)[0].headers["webhook-id"]

    def row() -> Any:
        return api.call("GET", f"/dispatch/{row_id}")

    def schedules() -> Any:
        return boto3.client("scheduler").list_schedules(GroupName=outputs["ScheduleGroup"])["Schedules"]

    eventually("the 503 makes a schedule", lambda: row()["next_retry_at"] and schedules())
    eventually("the schedule fires and the retry succeeds", lambda: row()["status"] == "success", 100)
    assert not schedules(), "the retry did not come from Scheduler"
    assert [hit["id"] for hit in api.call("GET", "/search?q=cs_1")["data"]] == [row_id]

    api.call("POST", f"/dispatch/{row_id}/replay", {"confirm_duplicate": True}, 202)
    eventually(
        "the replay is audited in a pair", lambda: len(api.call("GET", f"/dispatch/{row_id}/audit")["data"]) == 2
    )
    assert [json.loads(request.body)["attempt"] for request in subscriber.requests] == [1, 2, 3]
    assert api.call("GET", "/summary")["totals"]["delivered"] >= 1


def a_missed_event_is_recovered(api: Api) -> None:
    subscriber = Subscriber(200)
    webhook = "/webhook/" + api.call("POST", "/webhook", {"merchant_id": "n", "url": subscriber.url}, 201)["id"]
    api.call("PATCH", f"{webhook}/active", {"is_actived": False})
    event = {"merchant_id": "n", "event": "t", "id": "1", "data": {}}
    assert [api.call("POST", "/event", event, 202)["duplicate"] for _ in range(2)] == [False, True]
    api.call("PATCH", f"{webhook}/active", {"is_actived": True})
    api.call("POST", f"{webhook}/recover", {}, 202)
    eventually("the sweeper runs a recover job", lambda: subscriber.requests)
    api.call("POST", "/event", {**event, "id": "2"}, 202)
    eventually("an event from HTTP is POSTed", lambda: len(subscriber.requests) == 2)
    api.call("DELETE", "/key/" + api.call("POST", "/key", {"name": "brief", "role": "viewer"}, 201)["id"], None, 204)
    swept = boto3.client("lambda").invoke(FunctionName=physical_id("SweeperFunction"), Payload=b"{}")
    assert "FunctionError" not in swept, swept["Payload"].read()
    assert "routed 0 events" in hookledger("repair")


def iam_is_enforced() -> None:
    """The functions worked under their roles. This shows that a role can also be refused."""
    iam = boto3.client("iam")
    role = physical_id("ApiRole")
    iam.create_user(UserName="like-the-api")
    policy = iam.get_role_policy(RoleName=role, PolicyName="api")["PolicyDocument"]
    iam.put_user_policy(UserName="like-the-api", PolicyName="api", PolicyDocument=json.dumps(policy))
    key = iam.create_access_key(UserName="like-the-api")["AccessKey"]
    dynamodb = boto3.client(
        "dynamodb", aws_access_key_id=key["AccessKeyId"], aws_secret_access_key=key["SecretAccessKey"]
    )
    for table, allowed in ((outputs["LedgerTable"], True), (outputs["AuditTable"], False)):
        try:
            dynamodb.batch_execute_statement(
                Statements=[{"Statement": f"DELETE FROM \"{table}\" WHERE pk='x' AND sk='x'"}]
            )
            assert allowed, "the API's role may delete in the audit"
        except ClientError as error:
            assert not allowed and "AccessDenied" in str(error), error
    print("ok: the API's role may not delete in the audit")


described = boto3.client("cloudformation").describe_stacks(StackName=STACK)["Stacks"][0]
outputs = {output["OutputKey"]: output["OutputValue"] for output in described["Outputs"]}
url = f"{ENDPOINT}/_aws/execute-api/{physical_id('Api')}/$default"
Api(url, "admin").call("GET", "/webhook", None, 401)
admin = Api(url, hookledger("bootstrap").split("HOOKLEDGER_KEY=")[1].strip())

a_retry_a_replay_and_their_audit(admin)
a_missed_event_is_recovered(admin)
iam_is_enforced()
assert admin.call("GET", "/health")["components"]["webhook-out"]["dead_letters"] == 0
status, page = fetch("GET", f"{url}/console/login", {})
assert status == 200 and "<form" in page, page
print("ok: the console loads")
