name: hackathon
purpose: A realistic table of weekly clicks and assessments to build with
recipient: hackathon
requester: ana
dataset: oulad
measures:
  clicks: {activity: all, weeks: [1, 12], weekly: true}
  mean_score: {assessments: mean, until_week: 12}
  submissions: {assessments: count, until_week: 12}
release:
  kind: synthetic
  table: enrollments
  columns: [course, term, gender, age_band, highest_education, clicks, mean_score, submissions, final_result]
