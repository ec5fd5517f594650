"""echo.py NAME PORT...: answer HTTP and UDP, in both families, with one line of JSON that describes the request.

A connection may begin with a header of the PROXY protocol, version 1.
"""
import http.server
import json
import signal
import socket
import socketserver
import sys
import threading

NAME, *PORTS = sys.argv[1:]


def answer(handler: socketserver.BaseRequestHandler, forwarded: tuple[str, ...] = ("", "", ""), proxy_for: str = "") -> bytes:
    fields = {
        "server": NAME,
        "port": handler.server.server_address[1],
        "client": handler.client_address[0].removeprefix("::ffff:"),
        "forwardedFor": forwarded[0],
        "forwardedProto": forwarded[1],
        "forwardedPort": forwarded[2],
        "proxyFor": proxy_for,
    }
    return json.dumps(fields).encode() + b"\n"


class HTTP(http.server.BaseHTTPRequestHandler):
    proxy_for = ""

    def handle(self) -> None:
        if self.rfile.peek(6).startswith(b"PROXY "):  # PROXY TCP4 CLIENT SERVER CLIENT-PORT SERVER-PORT
            self.proxy_for = self.rfile.readline().decode().split()[2]
        super().handle()

    def do_GET(self) -> None:
        forwarded = tuple(self.headers.get(f"X-Forwarded-{name}", "") for name in ("For", "Proto", "Port"))
        body = answer(self, forwarded, self.proxy_for)
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


class UDP(socketserver.DatagramRequestHandler):
    def handle(self) -> None:
        self.wfile.write(answer(self))


class TCPServer(socketserver.ThreadingTCPServer):
    address_family = socket.AF_INET6
    allow_reuse_address = True

    def handle_error(self, *_: object) -> None:  # Health monitors reset their connections.
        pass


class UDPServer(socketserver.UDPServer):
    address_family = socket.AF_INET6


for port in PORTS:
    for server in TCPServer(("::", int(port)), HTTP), UDPServer(("::", int(port)), UDP):
        threading.Thread(target=server.serve_forever, daemon=True).start()
print("ready")
signal.pause()
