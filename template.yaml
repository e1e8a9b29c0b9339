AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: hookledger - outbound webhook delivery with a ledger

Parameters:
  Architecture:
    Type: String
    Default: arm64
    AllowedValues: [arm64, x86_64]
    Description: Give the same value to sam build and sam deploy.
  RetentionDays:
    Type: Number
    Default: 30
    MinValue: 1
    MaxValue: 3650
    Description: How long events and their deliveries are kept. The audit is kept for ever.
  LogRetentionDays:
    Type: Number
    Default: 30
    AllowedValues: [1, 3, 5, 7, 14, 30, 60, 90, 180, 365]
  SenderConcurrency:
    Type: Number
    Default: 500
    MinValue: 2
    MaxValue: 1000
    Description: The most sender invocations at once. Keep it to half of the account's Lambda concurrency.
  IngestConcurrency:
    Type: Number
    Default: 50
    MinValue: 2
    MaxValue: 1000
  IngestBatchingSeconds:
    Type: Number
    Default: 0
    MinValue: 0
    MaxValue: 20
    Description: How long events may wait to fill a batch. Above 0, light traffic costs less, and can be 20 seconds late.
  QueueDelayMaxSeconds:
    Type: Number
    Default: 59
    MinValue: 0
    MaxValue: 900
    Description: Longer waits go through EventBridge Scheduler. With 900, the first two retries use SQS, which costs less.
  AllowedNetworks:
    Type: String
    Default: none
    AllowedPattern: "^(none|[0-9a-fA-F:./, ]+)$"
    Description: Private networks at which staff may aim a webhook, as CIDR blocks between commas. Plain http may reach them.
  MerchantNetworks:
    Type: String
    Default: none
    AllowedPattern: "^(none|[0-9a-fA-F:./, ]+)$"
    Description: Private networks at which merchants may aim their own webhooks too.
  ApiRateLimit:
    Type: Number
    Default: 1000
    MinValue: 1
    Description: Requests a second.
  ApiBurstLimit:
    Type: Number
    Default: 2000
    MinValue: 1
  PublisherTopicArns:
    Type: CommaDelimitedList
    Default: ""
    Description: SNS topics that may send to the ingest queue.
  PublisherRuleArns:
    Type: CommaDelimitedList
    Default: ""
    Description: EventBridge rules that may send to the ingest queue.
  PublisherAccountIds:
    Type: CommaDelimitedList
    Default: ""
    Description: Other AWS accounts that may send to the ingest queue.
  VpcSubnetIds:
    Type: CommaDelimitedList
    Default: ""
    Description: Private subnets behind a NAT gateway, for a fixed egress address.
  VpcSecurityGroupIds:
    Type: CommaDelimitedList
    Default: ""
    Description: Needed with VpcSubnetIds.
  AlertEmail:
    Type: String
    Default: ""
    Description: An address to subscribe to the alerts topic.
  RestoredLedgerTable:
    Type: String
    Default: ""
    Description: The name of a table restored from a backup, to use in place of the stack's own ledger.

Conditions:
  HasTopics: !Not [!Equals [!Join ["", !Ref PublisherTopicArns], ""]]
  HasRules: !Not [!Equals [!Join ["", !Ref PublisherRuleArns], ""]]
  HasAccounts: !Not [!Equals [!Join ["", !Ref PublisherAccountIds], ""]]
  HasPublishers: !Or [!Condition HasTopics, !Condition HasRules, !Condition HasAccounts]
  InVpc: !Not [!Equals [!Join ["", !Ref VpcSubnetIds], ""]]
  HasAlertEmail: !Not [!Equals [!Ref AlertEmail, ""]]
  IsRestored: !Not [!Equals [!Ref RestoredLedgerTable, ""]]

Globals:
  Function:
    Runtime: provided.al2023
    Handler: bootstrap
    Architectures: [!Ref Architecture]
    MemorySize: 256
    Environment:
      Variables:
        STACK_NAME: !Ref AWS::StackName
        LEDGER_TABLE: !If [IsRestored, !Ref RestoredLedgerTable, !Ref LedgerTable]
        AUDIT_TABLE: !Ref AuditTable
        DATA_KEY_ARN: !GetAtt DataKey.Id
        RETENTION_DAYS: !Ref RetentionDays
        ALLOWED_NETWORKS: !Ref AllowedNetworks
        MERCHANT_NETWORKS: !Ref MerchantNetworks
        QUEUE_DELAY_MAX_SECONDS: !Ref QueueDelayMaxSeconds
        INGEST_QUEUE_URL: !Ref IngestQueue
        DELIVERY_QUEUE_URL: !Ref DeliveryQueue
        DELIVERY_QUEUE_ARN: !GetAtt DeliveryQueue.Arn
        JOB_QUEUE_URL: !Ref JobQueue
        INGEST_DLQ_URL: !Ref IngestDeadLetters
        WAKE_DLQ_URL: !Ref WakeDeadLetters
        WAKE_DLQ_ARN: !GetAtt WakeDeadLetters.Arn
        SCHEDULE_GROUP: !Ref Schedules
        SCHEDULER_ROLE_ARN: !GetAtt SchedulerRole.Arn
        ALERTS_TOPIC_ARN: !Ref AlertsTopic

Resources:
  # Storage. All three outlive the stack: without the data key, the ledger's secrets cannot be read.

  LedgerTable:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      PointInTimeRecoverySpecification: {PointInTimeRecoveryEnabled: true}
      TimeToLiveSpecification: {AttributeName: x, Enabled: true}
      AttributeDefinitions:
        - {AttributeName: pk, AttributeType: S}
        - {AttributeName: sk, AttributeType: S}
        - {AttributeName: o, AttributeType: S}
        - {AttributeName: lk, AttributeType: S}
        - {AttributeName: tk, AttributeType: S}
        - {AttributeName: ak, AttributeType: S}
        - {AttributeName: dk, AttributeType: S}
        - {AttributeName: dt, AttributeType: S}
      KeySchema: [{AttributeName: pk, KeyType: HASH}, {AttributeName: sk, KeyType: RANGE}]
      GlobalSecondaryIndexes:
        - IndexName: listed
          KeySchema: [{AttributeName: lk, KeyType: HASH}, {AttributeName: o, KeyType: RANGE}]
          Projection: {ProjectionType: KEYS_ONLY}
        - IndexName: trouble
          KeySchema: [{AttributeName: tk, KeyType: HASH}, {AttributeName: o, KeyType: RANGE}]
          Projection: {ProjectionType: KEYS_ONLY}
        - IndexName: attention
          KeySchema: [{AttributeName: ak, KeyType: HASH}, {AttributeName: o, KeyType: RANGE}]
          Projection: {ProjectionType: KEYS_ONLY}
        - IndexName: due
          KeySchema: [{AttributeName: dk, KeyType: HASH}, {AttributeName: dt, KeyType: RANGE}]
          Projection: {ProjectionType: KEYS_ONLY}

  AuditTable:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      PointInTimeRecoverySpecification: {PointInTimeRecoveryEnabled: true}
      AttributeDefinitions:
        - {AttributeName: pk, AttributeType: S}
        - {AttributeName: sk, AttributeType: S}
        - {AttributeName: o, AttributeType: S}
        - {AttributeName: lk, AttributeType: S}
        - {AttributeName: ak, AttributeType: S}
      KeySchema: [{AttributeName: pk, KeyType: HASH}, {AttributeName: sk, KeyType: RANGE}]
      GlobalSecondaryIndexes:
        - IndexName: listed
          KeySchema: [{AttributeName: lk, KeyType: HASH}, {AttributeName: o, KeyType: RANGE}]
          Projection: {ProjectionType: KEYS_ONLY}
        - IndexName: attention
          KeySchema: [{AttributeName: ak, KeyType: HASH}, {AttributeName: o, KeyType: RANGE}]
          Projection: {ProjectionType: KEYS_ONLY}

  DataKey:
    Type: AWS::SecretsManager::Secret
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      Description: Encrypts hookledger's signing secrets and credentials. Never rotate or edit it.
      GenerateSecretString: {PasswordLength: 64, ExcludePunctuation: true}

  # Queues. Each visibility timeout is six times its function's timeout.

  IngestQueue:
    Type: AWS::SQS::Queue
    Properties:
      VisibilityTimeout: 180
      MessageRetentionPeriod: 1209600
      SqsManagedSseEnabled: true
      RedrivePolicy: {deadLetterTargetArn: !GetAtt IngestDeadLetters.Arn, maxReceiveCount: 5}

  DeliveryQueue:
    Type: AWS::SQS::Queue
    Properties:
      VisibilityTimeout: 180
      MessageRetentionPeriod: 1209600
      SqsManagedSseEnabled: true
      RedrivePolicy: {deadLetterTargetArn: !GetAtt WakeDeadLetters.Arn, maxReceiveCount: 5}

  JobQueue:
    Type: AWS::SQS::Queue
    Properties:
      VisibilityTimeout: 360
      MessageRetentionPeriod: 1209600
      SqsManagedSseEnabled: true
      RedrivePolicy: {deadLetterTargetArn: !GetAtt WakeDeadLetters.Arn, maxReceiveCount: 5}

  IngestDeadLetters:
    Type: AWS::SQS::Queue
    Properties:
      VisibilityTimeout: 120
      MessageRetentionPeriod: 1209600
      SqsManagedSseEnabled: true

  WakeDeadLetters:
    Type: AWS::SQS::Queue
    Properties:
      VisibilityTimeout: 120
      MessageRetentionPeriod: 1209600
      SqsManagedSseEnabled: true

  IngestQueuePolicy:
    Type: AWS::SQS::QueuePolicy
    Condition: HasPublishers
    Properties:
      Queues: [!Ref IngestQueue]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - !If
            - HasTopics
            - Effect: Allow
              Principal: {Service: sns.amazonaws.com}
              Action: sqs:SendMessage
              Resource: !GetAtt IngestQueue.Arn
              Condition: {ArnEquals: {"aws:SourceArn": !Ref PublisherTopicArns}}
            - !Ref AWS::NoValue
          - !If
            - HasRules
            - Effect: Allow
              Principal: {Service: events.amazonaws.com}
              Action: sqs:SendMessage
              Resource: !GetAtt IngestQueue.Arn
              Condition: {ArnEquals: {"aws:SourceArn": !Ref PublisherRuleArns}}
            - !Ref AWS::NoValue
          - !If
            - HasAccounts
            - Effect: Allow
              Principal: {AWS: !Ref PublisherAccountIds}
              Action: sqs:SendMessage
              Resource: !GetAtt IngestQueue.Arn
            - !Ref AWS::NoValue

  Schedules:
    Type: AWS::Scheduler::ScheduleGroup

  SchedulerRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: scheduler.amazonaws.com}
            Action: sts:AssumeRole
            Condition:
              StringEquals:
                aws:SourceAccount: !Ref AWS::AccountId
                aws:SourceArn: !GetAtt Schedules.Arn
      Policies:
        - PolicyName: wake
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: sqs:SendMessage
                Resource: [!GetAtt DeliveryQueue.Arn, !GetAtt WakeDeadLetters.Arn]

  # Functions. In the audit table, a role can at most INSERT, which unlike PutItem cannot overwrite.

  IngestFunction:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: rust-cargolambda
      BuildProperties: {Binary: hookledger-ingest}
    Properties:
      CodeUri: .
      Timeout: 30
      Role: !GetAtt IngestRole.Arn
      LoggingConfig: {LogGroup: !Ref IngestLogs}
      Events:
        Events:
          Type: SQS
          Properties:
            Queue: !GetAtt IngestQueue.Arn
            BatchSize: 10
            MaximumBatchingWindowInSeconds: !Ref IngestBatchingSeconds
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig: {MaximumConcurrency: !Ref IngestConcurrency}

  IngestLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: !Ref LogRetentionDays

  IngestRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}]
      Policies:
        - PolicyName: ingest
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action:
                  - logs:CreateLogStream
                  - logs:PutLogEvents
                Resource: !GetAtt IngestLogs.Arn
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: !GetAtt DataKey.Id
              - Effect: Allow
                Action:
                  - dynamodb:BatchGetItem
                  - dynamodb:PartiQLInsert
                  - dynamodb:PartiQLUpdate
                Resource: !Sub
                  - arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${Table}
                  - Table: !If [IsRestored, !Ref RestoredLedgerTable, !Ref LedgerTable]
              - Effect: Allow
                Action:
                  - sqs:ReceiveMessage
                  - sqs:DeleteMessage
                  - sqs:GetQueueAttributes
                Resource: !GetAtt IngestQueue.Arn
              - Effect: Allow
                Action: sqs:SendMessage
                Resource: !GetAtt DeliveryQueue.Arn

  SenderFunction:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: rust-cargolambda
      BuildProperties: {Binary: hookledger-sender}
    Properties:
      CodeUri: .
      Timeout: 30 # shorter than the 45 s lease
      Role: !GetAtt SenderRole.Arn
      LoggingConfig: {LogGroup: !Ref SenderLogs}
      VpcConfig: !If
        - InVpc
        - {SubnetIds: !Ref VpcSubnetIds, SecurityGroupIds: !Ref VpcSecurityGroupIds}
        - !Ref AWS::NoValue
      Events:
        WakeUps:
          Type: SQS
          Properties:
            Queue: !GetAtt DeliveryQueue.Arn
            BatchSize: 10
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig: {MaximumConcurrency: !Ref SenderConcurrency}

  SenderLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: !Ref LogRetentionDays

  SenderRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}]
      ManagedPolicyArns: !If
        - InVpc
        - [!Sub "arn:${AWS::Partition}:iam::aws:policy/service-role/AWSLambdaVPCAccessExecutionRole"]
        - !Ref AWS::NoValue
      Policies:
        - PolicyName: sender
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action:
                  - logs:CreateLogStream
                  - logs:PutLogEvents
                Resource: !GetAtt SenderLogs.Arn
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: !GetAtt DataKey.Id
              - Effect: Allow
                Action:
                  - dynamodb:BatchGetItem
                  - dynamodb:PartiQLInsert
                  - dynamodb:PartiQLUpdate
                  - dynamodb:UpdateItem
                Resource: !Sub
                  - arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${Table}
                  - Table: !If [IsRestored, !Ref RestoredLedgerTable, !Ref LedgerTable]
              - Effect: Allow
                Action: dynamodb:Query
                Resource: !Sub
                  - arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${Table}/index/*
                  - Table: !If [IsRestored, !Ref RestoredLedgerTable, !Ref LedgerTable]
              - Effect: Allow
                Action: dynamodb:PartiQLInsert
                Resource: !GetAtt AuditTable.Arn
              - Effect: Allow
                Action:
                  - sqs:ReceiveMessage
                  - sqs:DeleteMessage
                  - sqs:GetQueueAttributes
                Resource: !GetAtt DeliveryQueue.Arn
              - Effect: Allow
                Action: sqs:SendMessage
                Resource:
                  - !GetAtt DeliveryQueue.Arn
                  - !GetAtt IngestQueue.Arn
              - Effect: Allow
                Action: scheduler:CreateSchedule
                Resource: !Sub arn:${AWS::Partition}:scheduler:${AWS::Region}:${AWS::AccountId}:schedule/${Schedules}/*
              - Effect: Allow
                Action: iam:PassRole
                Resource: !GetAtt SchedulerRole.Arn
                Condition: {StringEquals: {"iam:PassedToService": scheduler.amazonaws.com}}
              - Effect: Allow
                Action: sns:Publish
                Resource: !Ref AlertsTopic

  SweeperFunction:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: rust-cargolambda
      BuildProperties: {Binary: hookledger-sweeper}
    Properties:
      CodeUri: .
      Timeout: 60
      Role: !GetAtt SweeperRole.Arn
      LoggingConfig: {LogGroup: !Ref SweeperLogs}
      EventInvokeConfig: {MaximumRetryAttempts: 0, MaximumEventAgeInSeconds: 60}
      Events:
        Jobs:
          Type: SQS
          Properties:
            Queue: !GetAtt JobQueue.Arn
            BatchSize: 10
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig: {MaximumConcurrency: 20}
        EveryMinute:
          Type: Schedule
          Properties: {Schedule: rate(1 minute)}

  SweeperLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: !Ref LogRetentionDays

  SweeperRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}]
      Policies:
        - PolicyName: sweeper
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action:
                  - logs:CreateLogStream
                  - logs:PutLogEvents
                Resource: !GetAtt SweeperLogs.Arn
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: !GetAtt DataKey.Id
              - Effect: Allow
                Action:
                  - dynamodb:BatchGetItem
                  - dynamodb:PartiQLInsert
                  - dynamodb:PartiQLUpdate
                Resource: !Sub
                  - arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${Table}
                  - Table: !If [IsRestored, !Ref RestoredLedgerTable, !Ref LedgerTable]
              - Effect: Allow
                Action: dynamodb:Query
                Resource: !Sub
                  - arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${Table}/index/*
                  - Table: !If [IsRestored, !Ref RestoredLedgerTable, !Ref LedgerTable]
              - Effect: Allow
                Action:
                  - dynamodb:PartiQLInsert
                  - dynamodb:BatchGetItem
                Resource: !GetAtt AuditTable.Arn
              - Effect: Allow
                Action:
                  - sqs:ReceiveMessage
                  - sqs:DeleteMessage
                  - sqs:GetQueueAttributes
                Resource:
                  - !GetAtt JobQueue.Arn
                  - !GetAtt IngestDeadLetters.Arn
                  - !GetAtt WakeDeadLetters.Arn
              - Effect: Allow
                Action: sqs:SendMessage
                Resource:
                  - !GetAtt DeliveryQueue.Arn
                  - !GetAtt IngestQueue.Arn
                  - !GetAtt JobQueue.Arn
              - Effect: Allow
                Action: scheduler:CreateSchedule
                Resource: !Sub arn:${AWS::Partition}:scheduler:${AWS::Region}:${AWS::AccountId}:schedule/${Schedules}/*
              - Effect: Allow
                Action: iam:PassRole
                Resource: !GetAtt SchedulerRole.Arn
                Condition: {StringEquals: {"iam:PassedToService": scheduler.amazonaws.com}}
              - Effect: Allow
                Action: sns:Publish
                Resource: !Ref AlertsTopic

  ApiFunction:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: rust-cargolambda
      BuildProperties: {Binary: hookledger-api}
    Properties:
      CodeUri: .
      Timeout: 29
      Role: !GetAtt ApiRole.Arn
      LoggingConfig: {LogGroup: !Ref ApiLogs}
      MemorySize: 512
      VpcConfig: !If
        - InVpc
        - {SubnetIds: !Ref VpcSubnetIds, SecurityGroupIds: !Ref VpcSecurityGroupIds}
        - !Ref AWS::NoValue

  ApiLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: !Ref LogRetentionDays

  ApiRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}]
      ManagedPolicyArns: !If
        - InVpc
        - [!Sub "arn:${AWS::Partition}:iam::aws:policy/service-role/AWSLambdaVPCAccessExecutionRole"]
        - !Ref AWS::NoValue
      Policies:
        - PolicyName: api
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action:
                  - logs:CreateLogStream
                  - logs:PutLogEvents
                Resource: !GetAtt ApiLogs.Arn
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: !GetAtt DataKey.Id
              - Effect: Allow
                Action:
                  - dynamodb:BatchGetItem
                  - dynamodb:PartiQLInsert
                  - dynamodb:PartiQLUpdate
                  - dynamodb:PartiQLDelete
                Resource: !Sub
                  - arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${Table}
                  - Table: !If [IsRestored, !Ref RestoredLedgerTable, !Ref LedgerTable]
              - Effect: Allow
                Action: dynamodb:Query
                Resource:
                  - !Sub
                    - arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${Table}
                    - Table: !If [IsRestored, !Ref RestoredLedgerTable, !Ref LedgerTable]
                  - !Sub
                    - arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${Table}/index/*
                    - Table: !If [IsRestored, !Ref RestoredLedgerTable, !Ref LedgerTable]
                  - !GetAtt AuditTable.Arn
                  - !Sub ${AuditTable.Arn}/index/*
              - Effect: Allow
                Action:
                  - dynamodb:PartiQLInsert
                  - dynamodb:BatchGetItem
                Resource: !GetAtt AuditTable.Arn
              - Effect: Allow
                Action: sqs:SendMessage
                Resource:
                  - !GetAtt DeliveryQueue.Arn
                  - !GetAtt IngestQueue.Arn
                  - !GetAtt JobQueue.Arn
              - Effect: Allow
                Action: sqs:GetQueueAttributes
                Resource:
                  - !GetAtt DeliveryQueue.Arn
                  - !GetAtt IngestQueue.Arn
                  - !GetAtt IngestDeadLetters.Arn
                  - !GetAtt WakeDeadLetters.Arn
              - Effect: Allow
                Action: sns:Publish
                Resource: !Ref AlertsTopic

  # The HTTP API. The function does its own routing and checks its own keys.

  Api:
    Type: AWS::ApiGatewayV2::Api
    Properties:
      Name: !Ref AWS::StackName
      ProtocolType: HTTP

  ApiIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Properties:
      ApiId: !Ref Api
      IntegrationType: AWS_PROXY
      IntegrationUri: !GetAtt ApiFunction.Arn
      PayloadFormatVersion: "2.0"

  ApiRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties:
      ApiId: !Ref Api
      RouteKey: $default
      Target: !Sub integrations/${ApiIntegration}

  ApiStage:
    Type: AWS::ApiGatewayV2::Stage
    Properties:
      ApiId: !Ref Api
      StageName: $default
      AutoDeploy: true
      DefaultRouteSettings:
        ThrottlingRateLimit: !Ref ApiRateLimit
        ThrottlingBurstLimit: !Ref ApiBurstLimit

  ApiPermission:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !Ref ApiFunction
      Action: lambda:InvokeFunction
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/*

  # Alarms. docs/operating.md says what to do about each.

  AlertsTopic:
    Type: AWS::SNS::Topic

  AlertsEmail:
    Type: AWS::SNS::Subscription
    Condition: HasAlertEmail
    Properties:
      TopicArn: !Ref AlertsTopic
      Protocol: email
      Endpoint: !Ref AlertEmail

  DeadLettersAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Messages failed five times, and the sweeper took them over.
      Namespace: hookledger
      MetricName: DeadLetters
      Dimensions: [{Name: Stack, Value: !Ref "AWS::StackName"}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlertsTopic]

  DeactivationsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A webhook was disabled after 20 failed deliveries in a row.
      Namespace: hookledger
      MetricName: Deactivations
      Dimensions: [{Name: Stack, Value: !Ref "AWS::StackName"}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlertsTopic]

  RejectedAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A message on the ingest queue is not a valid event.
      Namespace: hookledger
      MetricName: Rejected
      Dimensions: [{Name: Stack, Value: !Ref "AWS::StackName"}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlertsTopic]

  UnreadableAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A stored item cannot be read. All others are handled as usual.
      Namespace: hookledger
      MetricName: Unreadable
      Dimensions: [{Name: Stack, Value: !Ref "AWS::StackName"}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlertsTopic]

  UndecidedAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: An event could not be routed to a webhook, and waits for a recovery.
      Namespace: hookledger
      MetricName: Undecided
      Dimensions: [{Name: Stack, Value: !Ref "AWS::StackName"}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlertsTopic]

  FaultsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The functions keep failing to reach DynamoDB, SQS, Scheduler or the data key.
      Namespace: hookledger
      MetricName: Faults
      Dimensions: [{Name: Stack, Value: !Ref "AWS::StackName"}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 2
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 5
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlertsTopic]

  IngestBacklogAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Events have waited more than ten minutes to be routed.
      Namespace: AWS/SQS
      MetricName: ApproximateAgeOfOldestMessage
      Dimensions: [{Name: QueueName, Value: !GetAtt IngestQueue.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 2
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 600
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlertsTopic]

  DeliveryBacklogAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Deliveries have waited more than twenty minutes, which is longer than any SQS delay.
      Namespace: AWS/SQS
      MetricName: ApproximateAgeOfOldestMessage
      Dimensions: [{Name: QueueName, Value: !GetAtt DeliveryQueue.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 2
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1200
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlertsTopic]

  IngestErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The ingest function crashed or timed out.
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{Name: FunctionName, Value: !Ref IngestFunction}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlertsTopic]

  SenderErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The sender function crashed or timed out.
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{Name: FunctionName, Value: !Ref SenderFunction}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlertsTopic]

  SweeperErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The sweeper function crashed or timed out.
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{Name: FunctionName, Value: !Ref SweeperFunction}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlertsTopic]

  ApiErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The api function crashed or timed out.
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{Name: FunctionName, Value: !Ref ApiFunction}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlertsTopic]

  SweeperSilentAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The sweeper has not run for fifteen minutes.
      Namespace: AWS/Lambda
      MetricName: Invocations
      Dimensions: [{Name: FunctionName, Value: !Ref SweeperFunction}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 3
      ComparisonOperator: LessThanThreshold
      Threshold: 1
      TreatMissingData: breaching
      AlarmActions: [!Ref AlertsTopic]

  Dashboard:
    Type: AWS::CloudWatch::Dashboard
    Properties:
      DashboardBody: !Sub |
        {
          "widgets": [
            {"type": "metric", "width": 12, "height": 6, "properties": {
              "title": "Attempts", "region": "${AWS::Region}", "stat": "Sum", "period": 60, "metrics": [
                ["hookledger", "Delivered", "Stack", "${AWS::StackName}"],
                ["hookledger", "Retried", "Stack", "${AWS::StackName}"],
                ["hookledger", "Failed", "Stack", "${AWS::StackName}"]]}},
            {"type": "metric", "width": 12, "height": 6, "properties": {
              "title": "Trouble", "region": "${AWS::Region}", "stat": "Sum", "period": 60, "metrics": [
                ["hookledger", "Deactivations", "Stack", "${AWS::StackName}"],
                ["hookledger", "Rejected", "Stack", "${AWS::StackName}"],
                ["hookledger", "DeadLetters", "Stack", "${AWS::StackName}"],
                ["hookledger", "Swept", "Stack", "${AWS::StackName}"],
                ["hookledger", "Faults", "Stack", "${AWS::StackName}"]]}},
            {"type": "metric", "width": 12, "height": 6, "properties": {
              "title": "Messages waiting", "region": "${AWS::Region}", "stat": "Maximum", "period": 60, "metrics": [
                ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${IngestQueue.QueueName}"],
                ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${DeliveryQueue.QueueName}"],
                ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${IngestDeadLetters.QueueName}"],
                ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${WakeDeadLetters.QueueName}"]]}},
            {"type": "metric", "width": 12, "height": 6, "properties": {
              "title": "Oldest message, seconds", "region": "${AWS::Region}", "stat": "Maximum", "period": 60, "metrics": [
                ["AWS/SQS", "ApproximateAgeOfOldestMessage", "QueueName", "${IngestQueue.QueueName}"],
                ["AWS/SQS", "ApproximateAgeOfOldestMessage", "QueueName", "${DeliveryQueue.QueueName}"]]}},
            {"type": "metric", "width": 12, "height": 6, "properties": {
              "title": "Function errors", "region": "${AWS::Region}", "stat": "Sum", "period": 60, "metrics": [
                ["AWS/Lambda", "Errors", "FunctionName", "${IngestFunction}"],
                ["AWS/Lambda", "Errors", "FunctionName", "${SenderFunction}"],
                ["AWS/Lambda", "Errors", "FunctionName", "${SweeperFunction}"],
                ["AWS/Lambda", "Errors", "FunctionName", "${ApiFunction}"]]}},
            {"type": "metric", "width": 12, "height": 6, "properties": {
              "title": "Concurrency", "region": "${AWS::Region}", "stat": "Maximum", "period": 60, "metrics": [
                ["AWS/Lambda", "ConcurrentExecutions", "FunctionName", "${IngestFunction}"],
                ["AWS/Lambda", "ConcurrentExecutions", "FunctionName", "${SenderFunction}"],
                ["AWS/Lambda", "ConcurrentExecutions", "FunctionName", "${SweeperFunction}"],
                ["AWS/Lambda", "ConcurrentExecutions", "FunctionName", "${ApiFunction}"]]}}
          ]
        }

Outputs:
  ApiUrl:
    Description: The value for HOOKLEDGER_URL. The console is at /console.
    Value: !GetAtt Api.ApiEndpoint
  IngestQueueUrl:
    Value: !Ref IngestQueue
  IngestQueueArn:
    Value: !GetAtt IngestQueue.Arn
  AlertsTopicArn:
    Value: !Ref AlertsTopic
  # hookledger bootstrap and hookledger repair read their settings from the outputs.
  LedgerTable:
    Value: !If [IsRestored, !Ref RestoredLedgerTable, !Ref LedgerTable]
  AuditTable:
    Value: !Ref AuditTable
  DataKeyArn:
    Value: !GetAtt DataKey.Id
  RetentionDays:
    Value: !Ref RetentionDays
  QueueDelayMaxSeconds:
    Value: !Ref QueueDelayMaxSeconds
  DeliveryQueueUrl:
    Value: !Ref DeliveryQueue
  DeliveryQueueArn:
    Value: !GetAtt DeliveryQueue.Arn
  JobQueueUrl:
    Value: !Ref JobQueue
  IngestDlqUrl:
    Value: !Ref IngestDeadLetters
  WakeDlqUrl:
    Value: !Ref WakeDeadLetters
  WakeDlqArn:
    Value: !GetAtt WakeDeadLetters.Arn
  ScheduleGroup:
    Value: !Ref Schedules
  SchedulerRoleArn:
    Value: !GetAtt SchedulerRole.Arn
