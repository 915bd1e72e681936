name: masters_student
purpose: How forum use and studying remotely relate to the final grade
recipient: masters_student
requester: ana
dataset: course
release:
  kind: statistics
  table: enrollments
  analyses:
    - {name: grades, by: [Location], mean: [grade, forum_events]}
    - {name: model, model: "grade ~ log1p(forum_events) + Location + Gender"}
