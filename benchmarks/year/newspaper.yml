name: newspaper
purpose: Counts and graduation rates by field, race and sex
recipient: newspaper
requester: ana
dataset: records
release:
  kind: statistics
  format: csv
  analyses:
    - {name: by_field, by: [field, race, sex], rate: [graduated]}
