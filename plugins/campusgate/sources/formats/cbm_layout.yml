# The Texas Higher Education Coordinating Board's reports for community, technical and state colleges, Fall 2025.
# Transcribed at second hand, and not checked against a real report. Universities' layouts differ.
#
# To correct it, run `campusgate inspect REPORT --layout layout.yml`, edit that copy, and name it as the source's
# `layout`. Positions count from 1. Every report needs student_id, semester and year; one that fills enrollments also
# needs subject and number. Other fields become columns of those names.
reports:
  CBM0E1: &student
    code: "1"
    lengths: [193]
    table: student_terms
    fields:
      student_id: 8-16
      semester: 80
      year: 81-84
      gender: {at: 17, of: student}
      birth_date: {at: 19-26, of: student}
      ethnicity: {at: 175, of: student, values: {1: Hispanic, 2: Not Hispanic, 3: Not answered}}
      race:
        at: 176-182
        of: student
        values: {1: White, 2: Black, 4: Asian, 5: American Indian, 6: International, 7: Unknown, 8: Pacific Islander}
        several: Two or more races
      classification: 18
      transfer: 31-36
      major: 53-60
      non_disclosure: 123
  CBM0C1: *student
  CBM00S:
    code: S
    lengths: [135, 128]
    table: enrollments
    fields:
      student_id: 8-16
      semester: 98
      year: 99-102
      subject: 17-23
      number: 24-30
      section: 31-37
      credits: {at: 41-44, decimals: 2}
      grade: 78
  CBM002:
    code: "2"
    lengths: [108]
    table: student_terms
    fields:
      student_id: 8-16
      semester: 17
      year: 18-21
      gender: {at: 23, of: student}
      birth_date: {at: 25-32, of: student}
      math_at_census: 45
      math_at_end: 63
      reading_at_census: 65
      reading_at_end: 83
      writing_at_census: 85
      writing_at_end: 104
