# Paste this into Slack under "Create New App", "From a manifest". docs/slack.md has the steps.
display_information:
  name: bq-steward
  description: Reports on a BigQuery warehouse, and takes your decisions about it.
features:
  bot_user:
    display_name: bq-steward
oauth_config:
  scopes:
    bot:
      - chat:write
      - files:write
      - channels:read
      - users:read
      - users:read.email
settings:
  interactivity:
    is_enabled: true
    request_url: https://example.com/replace-with-slack-request-url
  org_deploy_enabled: false
  socket_mode_enabled: false
  token_rotation_enabled: false
