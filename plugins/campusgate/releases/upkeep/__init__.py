"""After the decision: audits, verification and retention."""
