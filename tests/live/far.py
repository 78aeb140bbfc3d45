"""The far side's servers, on every address of their namespace: far.py PORT...

Each port takes TCP and UDP. An HTTP request gets a short page; anything else is swallowed. Pings are noted too.
For each line on standard input it prints, as one line of JSON, all that it has received. It ends with its input.
"""
import json
import selectors
import socket
import sys

KEPT_BYTES = 65536
PAGE = b"HTTP/1.1 200 OK\r\nContent-Length: 3\r\nConnection: close\r\n\r\nok\n"
IP_PKTINFO = 8
selector = selectors.DefaultSelector()
records = {}


def note(proto, source, source_port, address, port, data):
    record = records.setdefault((proto, source, source_port, address, port), [0, b""])
    record[0] += len(data)
    record[1] += data[:KEPT_BYTES - len(record[1])]
    return record[1]


def accept(listener):
    connection, peer = listener.accept()
    ends = ("tcp", *peer[:2], *connection.getsockname()[:2])
    note(*ends, b"")
    selector.register(connection, selectors.EVENT_READ, lambda _: read_stream(connection, ends))


def read_stream(connection, ends):
    try:
        data = connection.recv(1 << 20)
        so_far = note(*ends, data)
        if b" HTTP/1." in so_far and b"\r\n\r\n" in data:
            connection.sendall(PAGE)
    except OSError:
        data = b""
    if not data:
        selector.unregister(connection)
        connection.close()


def read_datagram(server):
    data, ((_, _, info),), _, peer = server.recvmsg(65536, 64)
    ipv4 = server.family == socket.AF_INET
    address = socket.inet_ntop(server.family, info[8:12] if ipv4 else info[:16])
    if server.type == socket.SOCK_DGRAM:
        note("udp", *peer[:2], address, server.getsockname()[1], data)
        return
    message = data[(data[0] & 15) * 4:] if ipv4 else data
    if message[0] == (8 if ipv4 else 128):
        note("icmp", peer[0], None, address, None, message[8:])


def serve(family, kind, port, protocol=0):
    server = socket.socket(family, kind, protocol)
    if family == socket.AF_INET:
        server.setsockopt(socket.IPPROTO_IP, IP_PKTINFO, 1)
    else:
        server.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_RECVPKTINFO, 1)
    if port is not None:
        if family == socket.AF_INET6:
            server.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 1)
        server.bind(("", port))
    if kind == socket.SOCK_STREAM:
        server.listen(1024)
    else:
        server.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 22)
    selector.register(server, selectors.EVENT_READ, accept if kind == socket.SOCK_STREAM else read_datagram)


def main():
    for family, icmp in (socket.AF_INET, socket.IPPROTO_ICMP), (socket.AF_INET6, socket.IPPROTO_ICMPV6):
        serve(family, socket.SOCK_RAW, None, icmp)
        for port in map(int, sys.argv[1:]):
            serve(family, socket.SOCK_STREAM, port)
            serve(family, socket.SOCK_DGRAM, port)
    selector.register(sys.stdin, selectors.EVENT_READ)
    while True:
        waiting = [key for key, _ in selector.select() if key.data]
        for key in waiting:
            key.data(key.fileobj)
        # A question is answered only when no socket has anything left to read.
        if not waiting:
            if not sys.stdin.readline():
                return
            print(json.dumps([[*ends, size, data.hex()] for ends, (size, data) in records.items()]), flush=True)


if __name__ == "__main__":
    main()
