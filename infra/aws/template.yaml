# Herdwick's table, and its functions on Lambda. docs/operations/deploy.md has the commands.
AWSTemplateFormatVersion: '2010-09-09'
Transform: AWS::Serverless-2016-10-31
Description: Herdwick, a serverless application master

Parameters:
  Functions:
    Type: String
    AllowedValues: [lambda, elsewhere]
    Default: lambda
    Description: With "elsewhere", the stack is the table and an IAM user, for Workers or herdwick serve
  TableName:
    Type: String
    AllowedPattern: '[\w.-]{3,255}'
    Default: herdwick
    Description: A new name makes a new, empty table, and keeps the old one
  SecretName:
    Type: String
    AllowedPattern: '[\w/+=.@-]+'
    Default: herdwick
    Description: In Secrets Manager, with the JSON keys HERDWICK_TOKEN and HERDWICK_WEBHOOK_SECRET
  SecretVersion:
    Type: String
    AllowedPattern: '[\w-]*'
    Default: ''
    Description: The secret's VersionId. A changed secret reaches the function when this changes
  MemoryMb:
    Type: Number
    MinValue: 256
    MaxValue: 10240
    Default: 512
    Description: CPU comes in proportion, and so does the bill for each sidecar's long poll
  LogRetentionDays:
    Type: Number
    AllowedValues: [1, 3, 7, 14, 30, 60, 90, 180, 365]
    Default: 30

Conditions:
  OnLambda: !Equals [!Ref Functions, lambda]
  Elsewhere: !Not [!Condition OnLambda]

Resources:
  Table:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      TableName: !Ref TableName
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - { AttributeName: pk, AttributeType: S }
        - { AttributeName: sk, AttributeType: S }
      KeySchema:
        - { AttributeName: pk, KeyType: HASH }
        - { AttributeName: sk, KeyType: RANGE }
      PointInTimeRecoverySpecification: { PointInTimeRecoveryEnabled: true }

  # test/infra/aws.test.ts holds these actions equal to the calls in the functions' code.
  StorePolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: '2012-10-17'
        Statement:
          - Effect: Allow
            Action:
              - dynamodb:BatchWriteItem
              - dynamodb:DeleteItem
              - dynamodb:GetItem
              - dynamodb:PutItem
              - dynamodb:Query
              - dynamodb:UpdateItem
            Resource: !GetAtt Table.Arn
          # The store makes a table that is missing. Here that must be an outage, and not an empty
          # store, which would tell the sidecars that their apps are gone.
          - Effect: Deny
            Action: [dynamodb:CreateTable]
            Resource: '*'

  User:
    Type: AWS::IAM::User
    Condition: Elsewhere
    Properties:
      ManagedPolicyArns: [!Ref StorePolicy]

  Logs:
    Type: AWS::Logs::LogGroup
    Condition: OnLambda
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      LogGroupName: !Sub /herdwick/${AWS::StackName}
      RetentionInDays: !Ref LogRetentionDays

  # The role that SAM would make may write to every log group.
  Role:
    Type: AWS::IAM::Role
    Condition: OnLambda
    Properties:
      AssumeRolePolicyDocument:
        Version: '2012-10-17'
        Statement:
          - Effect: Allow
            Principal: { Service: lambda.amazonaws.com }
            Action: sts:AssumeRole
      ManagedPolicyArns: [!Ref StorePolicy]
      Policies:
        - PolicyName: logs
          PolicyDocument:
            Version: '2012-10-17'
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt Logs.Arn

  Function:
    Type: AWS::Serverless::Function
    Condition: OnLambda
    Properties:
      # Made by infra/aws/build.js.
      CodeUri: ../../.cache/lambda
      Handler: index.handler
      Runtime: nodejs24.x
      Architectures: [arm64]
      MemorySize: !Ref MemoryMb
      # A long poll holds for 25 s, and a tick that begins at its end may take 15 more.
      Timeout: 60
      Role: !GetAtt Role.Arn
      LoggingConfig: { LogGroup: !Ref Logs }
      Environment:
        Variables:
          HERDWICK_TABLE: !Ref Table
          HERDWICK_TOKEN: !Sub '{{resolve:secretsmanager:${SecretName}:SecretString:HERDWICK_TOKEN::${SecretVersion}}}'
          HERDWICK_WEBHOOK_SECRET: !Sub '{{resolve:secretsmanager:${SecretName}:SecretString:HERDWICK_WEBHOOK_SECRET::${SecretVersion}}}'
      # API Gateway would end a call after 30 s. The functions check tokens and signatures themselves.
      FunctionUrlConfig: { AuthType: NONE }
      # The next tick does whatever a failed one left.
      EventInvokeConfig: { MaximumRetryAttempts: 0, MaximumEventAgeInSeconds: 60 }
      Events:
        # A polling sidecar runs ticks within a second of their time. This covers clusters with none.
        Tick:
          Type: ScheduleV2
          Properties:
            # SAM's own would be the same in every stack.
            Name: !Ref AWS::StackName
            ScheduleExpression: rate(1 minute)
            Input: '{"tick": true}'
            RetryPolicy: { MaximumRetryAttempts: 0 }

Outputs:
  Url:
    Condition: OnLambda
    Description: HERDWICK_URL
    Value: !GetAtt FunctionUrl.FunctionUrl
  Table:
    Description: HERDWICK_TABLE
    Value: !Ref Table
  User:
    Condition: Elsewhere
    Description: The IAM user whose access key the functions need
    Value: !Ref User
