"""Writes activity as each LMS would export it. Students and courses keep their ids; times are Chicago's."""

import gzip
import json

import duckdb
import pandas as pd

ZONE = "America/Chicago"
STARTS = {"2024FA": "2024-08-26", "2025SP": "2025-01-13"}
TERMS = {
    "dates": {
        "2024FA": {"from": "2024-08-26", "to": "2024-12-20"},
        "2025SP": {"from": "2025-01-13", "to": "2025-05-09"},
    }
}
MODULES = {"page": "page", "quiz": "quiz", "forum": "forum", "video": "videotime"}
CONTROLLERS = {"page": "wiki_pages", "quiz": "quizzes/quizzes", "forum": "discussion_topics", "video": "media_objects"}
ENTITIES = {"page": "WebPage", "quiz": "Assessment", "forum": "Forum", "video": "VideoObject"}
ACTIVITIES = {"page": "page", "quiz": "assessment", "forum": "discussion", "video": "video"}


def events_of(activity):
    """One row a click, late in the evening, so that a reader that ignores the zone moves it to the next day."""
    events = activity.loc[activity.index.repeat(activity["count"])].reset_index(drop=True)
    start = pd.to_datetime(events["term"].map(STARTS))
    events["local"] = start + pd.to_timedelta(events["day"], "D") + pd.Timedelta("22:30:00")
    events["utc"] = events["local"].dt.tz_localize(ZONE).dt.tz_convert("UTC")
    events["iso"] = events["utc"].dt.strftime("%Y-%m-%dT%H:%M:%S.000Z")
    events["number"] = events["item"].factorize()[0] + 100
    events["id"] = [f"00000000-0000-4000-8000-{at:012d}" for at in events.index]
    return events


def json_lines(path, records):
    with (gzip.open if path.suffix == ".gz" else open)(path, "wt") as file:
        file.writelines(json.dumps(record) + "\n" for record in records)


def moodle_logs(events, path):
    module = events["activity_type"].map(MODULES)
    description = (
        "The user with id '" + events["student_id"] + "' viewed the '" + module
        + "' activity with course module id '" + events["number"].astype(str) + "'."
    )  # fmt: skip
    columns = {"Course": events["course"], "Time": events["local"].dt.strftime("%-d/%m/%y, %H:%M:%S")}
    columns |= {"User full name": "A Student", "Affected user": "-", "Event context": events["item"]}
    columns |= {"Component": module.str.title(), "Event name": "Course module viewed", "Description": description}
    pd.DataFrame(columns | {"Origin": "web", "IP address": "192.0.2.1"}).to_csv(path, index=False, encoding="utf-8-sig")


def moodle_log_table(events, path):
    name = "\\mod_" + events["activity_type"].map(MODULES) + "\\event\\course_module_viewed"
    columns = {"id": events.index + 1, "eventname": name, "contextlevel": 70, "contextinstanceid": events["number"]}
    columns |= {"userid": events["student_id"], "courseid": events["course"], "anonymous": 0, "other": "N;"}
    columns |= {"timecreated": events["utc"].dt.as_unit("s").astype("int64"), "origin": "web", "realuserid": "NULL"}
    pd.DataFrame(columns).to_csv(path, index=False)


def canvas_data(events, path):
    value = pd.DataFrame({"timestamp": events["iso"], "user_id": events["student_id"], "course_id": events["course"]})
    value["url"] = "/courses/" + events["course"] + "/items/" + events["item"] + "?from=" + events["id"]
    value["web_application_controller"] = events["activity_type"].map(CONTROLLERS)
    value["http_status"] = 200
    if ".json" in path.suffixes:
        rows = zip(events["id"], value.to_dict("records"), strict=True)
        json_lines(
            path, ({"meta": {"ts": "2025-06-01T00:00:00Z"}, "key": {"id": id}, "value": row} for id, row in rows)
        )
    elif path.suffix == ".parquet":
        rows = value.assign(id=events["id"])
        struct = "struct_pack(*COLUMNS(* EXCLUDE id))"
        duckdb.sql(f"SELECT {{ts: '2025'}} AS meta, {{id: id}} AS key, {struct} AS value FROM rows").to_parquet(
            str(path)
        )
    else:
        tabs = ".tsv" in path.suffixes
        flat = value.assign(real_user_id="\\N" if tabs else "NULL").add_prefix("value.")
        flat = flat.assign(**{"meta.ts": "2025-06-01T00:00:00Z", "key.id": events["id"]})
        flat.to_csv(path, index=False, sep="\t" if tabs else ",")


def caliper(events, path):
    def event(row):
        actor = f"https://example.edu/users/{row.student_id}"
        return {
            "@context": "http://purl.imsglobal.org/ctx/caliper/v1p2",
            "id": f"urn:uuid:{row.id}",
            "type": "ViewEvent",
            "actor": actor if row.Index % 2 else {"id": actor, "type": "Person"},
            "action": "Viewed",
            "object": {"id": f"https://example.edu/items/{row.item}", "type": ENTITIES[row.activity_type]},
            "eventTime": row.iso,
            "group": f"https://example.edu/courses/{row.course}",
        }

    json_lines(path, ({"sensor": "https://example.edu", "data": [event(row)]} for row in events.itertuples()))


def xapi(events, path):
    def statement(row):
        kind = {"type": f"http://adlnet.gov/expapi/activities/{ACTIVITIES[row.activity_type]}"}
        course = {
            "id": f"https://example.edu/courses/{row.course}",
            "definition": {"type": "http://example.edu/course"},
        }
        return {
            "id": row.id,
            "actor": {"account": {"homePage": "https://example.edu", "name": row.student_id}},
            "verb": {"id": "http://id.tincanapi.com/verb/viewed"},
            "object": {"id": f"https://example.edu/items/{row.item}", "definition": kind},
            "context": {"contextActivities": {"grouping": [course] if row.Index % 2 else course}},
            "timestamp": row.utc.tz_convert("Asia/Kolkata").isoformat(),
        }

    json_lines(path, map(statement, events.itertuples()))


# file: format, writer
WRITERS = {
    "logs.csv": ("moodle_logs", moodle_logs),
    "logstore.csv": ("moodle_log_table", moodle_log_table),
    **{f"part-0.{kind}": ("canvas_data", canvas_data) for kind in ("json.gz", "csv.gz", "tsv.gz", "parquet")},
    "caliper.jsonl": ("caliper", caliper),
    "xapi.jsonl": ("xapi", xapi),
}
