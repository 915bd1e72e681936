# Course histories, as synthetic students
name: pathways
purpose: Study which sequences of courses lead students to stay or to leave
recipient: lab
requester: ana
term_order: [2021FA, 2022SP, 2022FA, 2023SP, 2023FA, 2024SP, 2024FA, 2025SP]
sources:
  - {format: table, table: students, path: ../../exports/students.csv}
  - {format: table, table: student_terms, path: ../../exports/student_terms.csv}
  - {format: table, table: enrollments, path: ../../exports/grades.csv}
  - {format: table, table: courses, path: ../../exports/courses.csv}
release:
  kind: pathways
  attributes: [gender, ethnicity, age, ready_math, ready_writing, status]
  exit: {column: status, values: [graduated, transferred]}
  readiness:
    ready_math: {subjects: MAT}
    ready_writing: {satisfied_by: [ENG101, ENG102]}
  terms: 6
  students: 5000
