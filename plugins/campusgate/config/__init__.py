"""The institution's policy and a requester's spec, as validated models."""

from campusgate.config.limits import Limits
from campusgate.config.policy import Policy, Recipient, Reviewer, load_policy
from campusgate.config.source import Source
from campusgate.config.spec import Spec, load_spec

__all__ = ["Limits", "Policy", "Recipient", "Reviewer", "Source", "Spec", "load_policy", "load_spec"]
