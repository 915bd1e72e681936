# The sample university's policy. Point CAMPUSGATE_POLICY here, and make it yours.
recipients:
  lab:
    destination: ../outbox/lab
    destroy_after_days: 365

# Without reviewers, releases can be checked but not approved. Each makes a key with `campusgate keygen`.
reviewers:
#  ben: {airflow_user: ben, public_key: "..."}

protect: [gender]
