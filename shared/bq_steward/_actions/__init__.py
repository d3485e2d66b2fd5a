"""The function slack-actions, which takes the clicks on our messages. See docs/slack.md.

It can be reached from the internet, so it may read nothing, and decides nothing: it stores what
Slack says was clicked, and wakes the job that rules on it.
"""
