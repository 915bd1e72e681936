"""A mail server on loopback that keeps what it is sent."""

import email.policy
import json
from contextlib import contextmanager

from aiosmtpd.controller import Controller

from scripts.servers import LOOPBACK, free_port


class MailServer:
    def __init__(self):
        self.port = free_port()
        self.received = []

    async def handle_DATA(self, server, session, envelope):
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        self.received.append((sorted(envelope.rcpt_tos), message))
        return "250 OK"

    @contextmanager
    def running(self):
        controller = Controller(self, hostname=LOOPBACK, port=self.port, ready_timeout=60)
        controller.start()
        try:
            yield self
        finally:
            controller.stop()

    def connection(self):
        """The Airflow connection that reaches it."""
        extra = {"from_email": "campusgate@example.edu", "disable_ssl": True, "disable_tls": True}
        return json.dumps({"conn_type": "smtp", "host": LOOPBACK, "port": self.port, "extra": extra})

    def about(self, release):
        """The addresses, subject and body of each message that links to the release, oldest first."""
        letters = [(to, message["Subject"], message.get_body().get_content()) for to, message in self.received]
        return [letter for letter in letters if f"/releases/{release.id}" in letter[2]]
