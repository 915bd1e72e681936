# The same request without censoring, to show the gates blocking it.
name: engagement_raw
purpose: Study how engagement relates to passing
recipient: lab
requester: ana
sources:
  - {format: table, table: students, path: ../../exports/students.csv}
  - {format: table, table: enrollments, path: ../../exports/enrollments.csv}
  - {format: table, table: activity, path: ../../exports/activity.csv}
release:
  kind: features
  target: passed
  method: none
