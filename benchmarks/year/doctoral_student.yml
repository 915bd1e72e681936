name: doctoral_student
purpose: Whether early use of the forums predicts passing, in each module
recipient: doctoral_student
requester: ana
dataset: oulad
measures:
  forum_early: {activity: forum, weeks: [1, 4]}
release:
  kind: statistics
  table: enrollments
  analyses:
    - {name: forum, by: [course], model: "passed ~ log1p(forum_early)", family: logistic}
