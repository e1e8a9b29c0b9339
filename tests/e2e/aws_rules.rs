//! The local stack refuses what AWS refuses, and the template holds what no emulator checks.

use crate::prelude::*;
use aws_sdk_sqs::error::ProvideErrorMetadata;
use aws_sdk_sqs::types::SendMessageBatchRequestEntry;
use hookledger_core::time::{MINUTE, SECOND};
use hookledger_local::cloud::Call;
use hookledger_local::template::{Template, number};
use hookledger_tests::iam;

fn template(parameters: &[(&str, &str)]) -> Template {
    Template::resolve(&parameters.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect(), "")
        .unwrap()
}

#[tokio::test]
async fn sqs_refuses_long_delays_oversized_batches_and_a_17th_hop() {
    let w = World::start().await;
    let (sqs, url) = (aws_sdk_sqs::Client::new(&w.stack.sdk), w.stack.ingest_queue_url());
    let send = |body: &str, delay| sqs.send_message().queue_url(url).message_body(body).delay_seconds(delay).send();
    assert!(send("x", 900).await.is_ok());
    assert_eq!(send("x", 901).await.unwrap_err().code(), Some("InvalidParameterValue"));
    assert_eq!(send("\u{ffff}", 0).await.unwrap_err().code(), Some("InvalidMessageContents"));

    for (ids, bytes, code) in [
        ("abcdefghijk", 1, "TooManyEntriesInBatchRequest"),
        ("abcdefghij", 200_000, "BatchRequestTooLong"),
        ("aa", 1, "BatchEntryIdsNotDistinct"),
    ] {
        let entries = ids
            .chars()
            .map(|id| SendMessageBatchRequestEntry::builder().id(id).message_body("x".repeat(bytes)).build().unwrap());
        let refused = sqs.send_message_batch().queue_url(url).set_entries(Some(entries.collect())).send().await;
        assert_eq!(refused.unwrap_err().code(), Some(code));
    }
    for (hops, status) in [(16, 200), (17, 400)] {
        let body = json!({"QueueUrl": url, "MessageBody": "x", "DelaySeconds": 900}).to_string();
        assert_eq!(
            w.stack.cloud.handle(&Call::new(Some("AmazonSQS.SendMessage"), "/", body.into(), hops)).await.status,
            status
        );
    }
}

#[tokio::test]
async fn scheduler_refuses_bad_names_and_times() {
    use aws_sdk_scheduler::types::{ActionAfterCompletion, FlexibleTimeWindow, Target};
    let w = World::start().await;
    let (scheduler, environment) = (aws_sdk_scheduler::Client::new(&w.stack.sdk), &w.stack.template.environment);
    let at = |time: Time| time.format("at(%Y-%m-%dT%H:%M:%S)");
    let (soon, past) = (w.stack.cloud.now() + MINUTE, w.stack.cloud.now() - SECOND);
    let cases = [
        ("fine", at(soon), None),
        ("fine", at(soon), Some("ConflictException")),
        ("no#hash", at(soon), Some("ValidationException")),
        (&"n".repeat(65), at(soon), Some("ValidationException")),
        ("past", at(past), Some("ValidationException")),
        ("zoned", format!("at({soon})"), Some("ValidationException")),
    ];
    for (name, expression, code) in cases {
        let target = Target::builder()
            .arn(&environment["DELIVERY_QUEUE_ARN"])
            .role_arn(&environment["SCHEDULER_ROLE_ARN"])
            .input("x");
        let request = scheduler
            .create_schedule()
            .name(name)
            .group_name(&environment["SCHEDULE_GROUP"])
            .schedule_expression(expression);
        let request = request.flexible_time_window(FlexibleTimeWindow::builder().mode("OFF".into()).build().unwrap());
        let result =
            request.action_after_completion(ActionAfterCompletion::Delete).target(target.build().unwrap()).send().await;
        assert_eq!(result.as_ref().err().and_then(|error| error.code()), code, "{name}");
    }
}

/// Every `World` checks its functions' calls against their roles. This shows that the check bites, and what it rules
/// out.
#[test]
fn no_role_can_change_or_delete_an_audit_entry_or_scan() {
    let template = template(&[]);
    let audit = &template.environment["AUDIT_TABLE"];
    let statement = |text: String| {
        Call::new(
            Some("DynamoDB_20120810.BatchExecuteStatement"),
            "/",
            json!({"Statements": [{"Statement": text}]}).to_string().into(),
            0,
        )
    };
    let insert = iam::needs(&statement(format!("INSERT INTO \"{audit}\" VALUE ?"))).remove(0);
    assert!(iam::allows(&iam::grants(&template, "SenderRole"), &insert));
    assert!(!iam::allows(&iam::grants(&template, "IngestRole"), &insert));

    for (role, properties) in template.of_type("AWS::IAM::Role") {
        assert!(properties.get("ManagedPolicyArns").is_none());
        let grants = iam::grants(&template, role);
        assert!(!iam::allows(&grants, &iam::needs(&statement(format!("UPDATE \"{audit}\" SET d=?")))[0]));
        for (action, resource) in grants {
            assert!(
                !action.contains('*') && !action.ends_with("Scan") && resource != "*",
                "{role}: {action} on {resource}"
            );
            let harmless =
                ["dynamodb:PartiQLInsert", "dynamodb:BatchGetItem", "dynamodb:Query"].contains(&action.as_str());
            assert!(
                harmless || !insert.1.starts_with(resource.trim_end_matches('*')),
                "{role} may {action} on the audit"
            );
        }
    }
}

#[test]
fn the_template_agrees_with_what_aws_requires() {
    let template = template(&[]);
    let resource = |id: &str| &template.resources[id];
    for function in Function::ALL {
        let properties = template.function(*function);
        let timeout = number(&properties["Timeout"]).unwrap();
        assert!(properties.get("ReservedConcurrentExecutions").is_none());
        assert_eq!(resource(&format!("{function}Logs"))["Properties"]["RetentionInDays"], "30");
        let events = properties["Events"].as_object().into_iter().flat_map(|events| events.values());
        for mapping in events.filter(|event| event["Type"] == "SQS").map(|event| &event["Properties"]) {
            let queue = &resource(text(&mapping["Queue"]).rsplit('-').next().unwrap())["Properties"];
            assert!(number(&queue["VisibilityTimeout"]).unwrap() >= 6 * timeout);
            assert!(number(&queue["RedrivePolicy"]["maxReceiveCount"]).unwrap() >= 5);
            assert_has(mapping, json!({"BatchSize": 10, "FunctionResponseTypes": ["ReportBatchItemFailures"]}));
        }
    }
    assert!(
        number(&template.function(Function::Sender)["Timeout"]).unwrap() < hookledger_core::delivery::LEASE.as_secs()
    );
    assert!(number(&template.function(Function::Api)["Timeout"]).unwrap() < 30);
    assert!(template.environment.iter().map(|(name, value)| name.len() + value.len()).sum::<usize>() < 2048);

    for id in ["LedgerTable", "AuditTable", "DataKey"] {
        assert_has(resource(id), json!({"DeletionPolicy": "RetainExceptOnCreate", "UpdateReplacePolicy": "Retain"}));
    }
    let tables = ["LedgerTable", "AuditTable"].map(|id| resource(id)["Properties"].clone());
    assert_eq!(column(&tables, "TimeToLiveSpecification"), json!([{"AttributeName": "x", "Enabled": true}, null]));
    assert!(tables.iter().all(|table| table["PointInTimeRecoverySpecification"]["PointInTimeRecoveryEnabled"] == true));

    let trust = &resource("SchedulerRole")["Properties"]["AssumeRolePolicyDocument"]["Statement"][0]["Condition"]["StringEquals"];
    assert!(text(&trust["aws:SourceArn"]).contains(":schedule-group/") && trust["aws:SourceAccount"].is_string());
    for queue in ["DELIVERY_QUEUE_ARN", "WAKE_DLQ_ARN"] {
        assert!(iam::allows(
            &iam::grants(&template, "SchedulerRole"),
            &("sqs:SendMessage".into(), template.environment[queue].clone())
        ));
    }
    assert!(
        template
            .of_type("AWS::CloudWatch::Alarm")
            .all(|(_, alarm)| alarm["AlarmActions"][0] == *template.environment["ALERTS_TOPIC_ARN"])
    );
    let dashboard: Value = serde_json::from_str(&text(&resource("Dashboard")["Properties"]["DashboardBody"])).unwrap();
    assert_eq!(
        dashboard["widgets"][0]["properties"]["metrics"][0],
        json!(["hookledger", "Delivered", "Stack", "hookledger"])
    );
}

#[test]
fn parameters_open_the_queue_and_move_the_senders_only_when_set() {
    assert!(!template(&[]).resources.contains_key("IngestQueuePolicy"));
    let set = template(&[
        ("PublisherTopicArns", "arn:a,arn:b"),
        ("VpcSubnetIds", "subnet-1"),
        ("RestoredLedgerTable", "restored"),
    ]);
    let statements = &set.resources["IngestQueuePolicy"]["Properties"]["PolicyDocument"]["Statement"];
    assert_eq!(
        column(statements.as_array().unwrap(), "Condition"),
        json!([{"ArnEquals": {"aws:SourceArn": ["arn:a", "arn:b"]}}])
    );
    assert_eq!(
        Function::ALL.iter().map(|function| set.function(*function).get("VpcConfig").is_some()).collect::<Vec<_>>(),
        [true, false, true, false]
    );
    assert_eq!(set.environment["LEDGER_TABLE"], "restored");
    assert!(iam::grants(&set, "SenderRole").iter().any(|(_, arn)| arn.ends_with(":table/restored")));
}

#[test]
fn the_stack_outputs_hold_every_setting_that_bootstrap_needs() {
    let template = template(&[]);
    let outputs = template.outputs.as_object().unwrap();
    for (name, value) in template
        .environment
        .iter()
        .filter(|(name, _)| !["STACK_NAME", "ALLOWED_NETWORKS", "MERCHANT_NETWORKS"].contains(&name.as_str()))
    {
        let output = outputs.iter().find(|(output, _)| output.to_uppercase() == name.replace('_', ""));
        assert_eq!(output.map(|(_, output)| text(&output["Value"])).as_ref(), Some(value), "{name}");
    }
}

#[tokio::test]
async fn each_function_answers_its_event_fixture() {
    let w = World::start().await;
    w.hook("demo-books").await;
    for function in Function::ALL {
        let path = format!("{}/events/{}.json", env!("CARGO_MANIFEST_DIR"), function.as_str().to_lowercase());
        let answer = w.stack.invoke(*function, std::fs::read(path).unwrap(), 0).await.unwrap();
        let expected =
            if *function == Function::Api { json!({"statusCode": 200}) } else { json!({"batchItemFailures": []}) };
        assert_has(&serde_json::from_slice(&answer).unwrap(), expected);
    }
    w.settle().await;
    assert_eq!(w.receiver.count("/demo-books"), 1);
}
