name: start_up
purpose: Train an early-warning model that must not learn gender
recipient: start_up
requester: ana
dataset: oulad
release:
  kind: features
  target: passed
  weeks: 4
  keep: [sessions, active_weeks, clicks_quiz]
