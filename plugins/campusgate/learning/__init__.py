"""The modelling that methods and gates share: encodings, splits by student, and boosted trees."""
