"""Tries to send, and prints what each try came to as JSON: knock.py PROTO,ADDRESS,PORT[,COUNT[,SIZE]]...

PROTO is tcp, tcp-briefly, udp, connected (UDP after a connect), or the number of another IP protocol.
"""
import errno
import json
import socket
import sys

# Time for a neighbour to answer, even on a loaded machine; and no wait for a SYN that is known to be dropped.
PATIENCE, BRIEFLY = 30, 0.2


def knock(proto, address, port, count=1, size=20):
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    stream = proto.startswith("tcp")
    kind = socket.SOCK_STREAM if stream else socket.SOCK_RAW if proto.isdigit() else socket.SOCK_DGRAM
    result = "ok"
    with socket.socket(family, kind, int(proto) if proto.isdigit() else 0) as sender:
        sender.settimeout(BRIEFLY if proto == "tcp-briefly" else PATIENCE)
        try:
            if stream or proto == "connected":
                sender.connect((address, int(port)))
        except OSError as error:
            return errno.errorcode.get(error.errno, "timeout")
        for _ in range(int(count)):
            try:
                if stream or proto == "connected":
                    sender.sendall(b"x" * int(size))
                else:
                    sender.sendto(b"x" * int(size), (address, int(port)))
            except OSError as error:
                result = errno.errorcode[error.errno]
        if stream:
            sender.shutdown(socket.SHUT_WR)
            sender.recv(1)
    return result


if __name__ == "__main__":
    print(json.dumps([knock(*word.split(",")) for word in sys.argv[1:]]))
