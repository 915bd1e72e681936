"""The default model: logistic conditionals that all terms share, and a hidden type of student."""
