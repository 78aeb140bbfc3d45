"""Serves the current folder over HTTP and HTTPS on every address, and prints each request: web.py CERTIFICATE KEY"""
import socket
import socketserver
import ssl
import sys
import threading
from http.server import SimpleHTTPRequestHandler


class Handler(SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.do_GET()

    def log_request(self, *_):
        sys.stdout.write(f"{self.headers['Host']} {self.path}\n")
        sys.stdout.flush()


class Server(socketserver.ThreadingTCPServer):
    address_family = socket.AF_INET6


def main():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*sys.argv[1:])
    plain, secure = Server(("::", 80), Handler), Server(("::", 443), Handler)
    secure.socket = context.wrap_socket(secure.socket, server_side=True, do_handshake_on_connect=False)
    threading.Thread(target=plain.serve_forever).start()
    secure.serve_forever()


if __name__ == "__main__":
    main()
