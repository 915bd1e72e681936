# Records of who passed, blurred until every student looks like nine others.
name: outcomes
purpose: Compare pass rates by age, ethnicity and disability
recipient: lab
requester: ana
sources:
  - {format: table, table: students, path: ../../exports/students.csv}
  - {format: table, table: enrollments, path: ../../exports/enrollments.csv}
release:
  kind: records
  table: enrollments
  quasi_identifiers: [age, ethnicity, disability]
  hierarchies: {ethnicity: ../hierarchies/ethnicity.csv}
  sensitive: [passed]
