//! What IAM would ask of each SDK call, and whether a role of the template grants it.

use hookledger_local::cloud::Call;
use hookledger_local::template::{ACCOUNT, REGION, Template, name_in, text};
use serde_json::Value;

/// An action and the ARN it is done to.
pub type Need = (String, String);

pub fn needs(call: &Call) -> Vec<Need> {
    let body: Value = serde_json::from_slice(&call.body).unwrap_or_default();
    let arn = |resource: String| format!("arn:aws:{}:{REGION}:{ACCOUNT}:{resource}", call.service);
    let need = |action: &str, resource: String| (format!("{}:{action}", call.service), resource);
    let table = |name: &str| arn(format!("table/{name}"));
    match (call.service, call.operation.as_str()) {
        ("dynamodb", "BatchExecuteStatement" | "ExecuteTransaction") => {
            let statements = body["Statements"].as_array().or(body["TransactStatements"].as_array()).unwrap();
            let of = |statement: &Value| {
                let statement = text(&statement["Statement"]);
                let verb = statement.split(' ').next().unwrap();
                need(
                    &format!("PartiQL{}{}", &verb[..1], verb[1..].to_lowercase()),
                    table(statement.split('"').nth(1).unwrap()),
                )
            };
            statements.iter().map(of).collect()
        }
        ("dynamodb", "BatchGetItem") => {
            body["RequestItems"].as_object().unwrap().keys().map(|name| need("BatchGetItem", table(name))).collect()
        }
        ("dynamodb", operation) => {
            let index = body["IndexName"].as_str().map(|index| format!("/index/{index}")).unwrap_or_default();
            vec![need(operation, table(&text(&body["TableName"])) + &index)]
        }
        ("sqs", operation) => {
            vec![need(operation.trim_end_matches("Batch"), arn(name_in(&text(&body["QueueUrl"])).into()))]
        }
        ("scheduler", operation) => {
            let schedule = arn(format!("schedule/{}/{}", text(&body["GroupName"]), name_in(&call.path)));
            vec![need(operation, schedule), ("iam:PassRole".into(), text(&body["Target"]["RoleArn"]))]
        }
        ("secretsmanager", operation) => vec![need(operation, text(&body["SecretId"]))],
        (_, operation) => {
            let topic = form_urlencoded::parse(&call.body).find(|(name, _)| name == "TopicArn");
            vec![need(operation, topic.map(|(_, arn)| arn.into()).unwrap_or_default())]
        }
    }
}

/// Every pair of action and resource that a role's policies allow.
pub fn grants(template: &Template, role: &str) -> Vec<Need> {
    let list =
        |value: &Value| value.as_array().map_or_else(|| vec![text(value)], |items| items.iter().map(text).collect());
    let policies = template.resources[role]["Properties"]["Policies"].as_array().unwrap();
    let statements = policies.iter().flat_map(|policy| policy["PolicyDocument"]["Statement"].as_array().unwrap());
    let pairs = |statement: &Value| {
        assert_eq!(statement["Effect"], "Allow");
        let resources = list(&statement["Resource"]);
        list(&statement["Action"])
            .into_iter()
            .flat_map(move |action| resources.clone().into_iter().map(move |arn| (action.clone(), arn)))
    };
    statements.flat_map(pairs).collect()
}

pub fn allows(grants: &[Need], (action, resource): &Need) -> bool {
    let matches = |pattern: &str, text: &str| {
        pattern.strip_suffix('*').map_or(pattern == text, |prefix| text.starts_with(prefix))
    };
    grants.iter().any(|(granted, on)| matches(granted, action) && matches(on, resource))
}
