"""One vocabulary for what students use, so that every LMS gives the same features."""

from campusgate.warehouse import sql

WORDS = {
    "course": "core system courses courseoffering coursesection section context_modules context_module_items_api tabs",
    "page": "webpage wiki_pages wiki_pages_api book chapter lesson label",
    "file": "resource folder files folders file_previews document",
    "link": "url",
    "video": "videoobject audioobject mediaobject media media_objects media_attachments videotime kalvidres",
    "quiz": "quizzes assessment assessmentitem cmi.interaction question",
    "assignment": "assign assignments assignments_api submission submissions submissions_api assignsubmission "
    "assignabledigitalresource",
    "forum": "thread message discussion discussion_topics discussion_topics_api discussion_entries forum-topic",
    "grades": "gradebooks gradereport",
    "inbox": "conversations",
    "tool": "lti ltilink external_tools softwareapplication",
}


def activity_type(word: str) -> dict[str, str]:
    """The columns for an LMS's own lower-case `word`: what it means, and the word, which a source may yet declare.

    A word that is not listed stands for itself.
    """
    meanings = {own: kind for kind, words in WORDS.items() for own in [kind, *words.split()]}
    return {"activity_type": f"coalesce({sql.lookup(word, meanings)}, {word}, 'other')", "_word": word}
