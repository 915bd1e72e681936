# The sample university's policy. Point CAMPUSGATE_POLICY here, and make it yours.
recipients:
  lab:
    destination: ../outbox/lab
    destroy_after_days: 365

# Without reviewers, releases can be checked but not approved.
# Each votes on the page in Airflow as `airflow_user`, or by command with a key from `campusgate keygen`.
reviewers:
#  ben: {airflow_user: ben, email: ben@example.edu, public_key: "..."}

protect: [gender]
