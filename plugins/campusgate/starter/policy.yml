# Who may receive data. Relative paths count from this file.
recipients:
#  lab: {destination: outbox/lab, destroy_after_days: 365}

# Who approves. Each reviewer makes a key with `campusgate keygen`.
reviewers:
#  ben: {public_key: "..."}

# Attributes that no release may give away.
protect: [gender]

# The only columns that a spec may send as targets or as sensitive values. Add your own, such as a GPA.
outcomes: [passed, withdrew, grade, grade_points, score, final_result]

limits:
  k: 10                       # students who must share every outgoing row
  inference_advantage: 0.10   # a guess at a protected attribute may be right 55% of the time
  approvals: 2
