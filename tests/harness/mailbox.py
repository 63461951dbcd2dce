"""A mail server on loopback that keeps what it is sent."""

import email
import email.policy
import socketserver
import threading
from contextlib import contextmanager

from dev.processes import LOOPBACK


@contextmanager
def mailbox():
    """Yields the fields of an Airflow connection to it, and the list of its messages."""
    messages = []

    class Session(socketserver.StreamRequestHandler):
        def handle(self):
            self.wfile.write(b"220 Ready\r\n")
            for command in self.rfile:
                if command.upper().startswith(b"DATA"):
                    self.wfile.write(b"354 Go on\r\n")
                    lines = []
                    while (line := self.rfile.readline()) not in (b".\r\n", b""):
                        lines.append(line)
                    messages.append(email.message_from_bytes(b"".join(lines), policy=email.policy.default))
                self.wfile.write(b"250 OK\r\n")

    with socketserver.ThreadingTCPServer((LOOPBACK, 0), Session) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        plain = '{"disable_ssl": true, "disable_tls": true}'
        try:
            yield (
                {"conn_type": "smtp", "host": LOOPBACK, "port": server.server_address[1], "extra": plain},
                messages,
            )
        finally:
            server.shutdown()
