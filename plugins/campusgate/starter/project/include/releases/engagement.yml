# Censored features of online activity, every month.
name: engagement
purpose: Study how engagement relates to passing
recipient: lab
requester: ana
schedule: "0 6 1 * *"
sources:
  - {format: table, table: students, path: ../../exports/students.csv}
  - {format: table, table: enrollments, path: ../../exports/enrollments.csv}
  - {format: table, table: activity, path: ../../exports/activity.csv}
release:
  kind: features
  target: passed
  method: certified
