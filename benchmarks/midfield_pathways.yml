# MIDFIELD's practice data, which has terms and no courses. Put its student.csv.gz and term.csv.gz in data/midfield.
name: midfield
purpose: Measure synthetic pathways on real students
recipient: lab
sources:
  - {format: table, table: students, path: ../data/midfield/student.csv.gz, columns: {student_id: mcid}}
  - {format: table, table: student_terms, path: ../data/midfield/term.csv.gz, columns: {student_id: mcid}}
release:
  kind: pathways
  attributes: [sex, race, institution, transfer, cip6, standing, hours_term, gpa_term]
  programme: cip6
  terms: 6
  students: 20000
