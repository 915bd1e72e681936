name: vendor
purpose: Early alerts for advisers
recipient: vendor
requester: ana
dataset: this_term
release:
  kind: extract
  agreement: early_alert
  tables:
    enrollments: [term, course]
    activity: [term, course, day, item, count]
