name: sociologist
purpose: Race and sex gaps in six-year graduation among engineering entrants
recipient: sociologist
requester: ana
dataset: records
release:
  kind: statistics
  where: {field: "14"}
  analyses:
    - {name: gaps, model: "graduated ~ race + sex + sat_math + sat_verbal + first_gpa", family: logistic}
