"""Builds packets and capture files for the replay tests.

Most tests need only a Capture, which records what one host sent and received:

    capture = wire.Capture()
    capture.lookup("api.model.example", wire.SERVER)
    capture.connect(wire.SERVER, 443).send(wire.tls_hello("api.model.example")).close()
    capture.send(wire.udp(wire.HOST, 5000, wire.OUTSIDE, 9999, b"secret"))
    self.write("run.pcap", capture.pcap())

The functions below it make each layer by itself. An address's form picks the IP version.
"""
import ipaddress
import struct
from collections import namedtuple

HOST, HOST6 = "192.0.2.10", "2001:db8::10"
GATEWAY, RESOLVER = "192.0.2.1", "198.51.100.53"
SERVER, SERVER6 = "198.51.100.20", "2001:db8:1::20"
OUTSIDE, OUTSIDE6 = "203.0.113.66", "2001:db8:2::66"
HOST_MAC, GATEWAY_MAC, BROADCAST_MAC = "02:00:00:00:00:10", "02:00:00:00:00:01", "ff:ff:ff:ff:ff:ff"
SECOND = 1_000_000
START = 1_793_448_000 * SECOND  # 2026-10-31T12:00:00Z

NULL, ETHERNET, PPP, RAW, LOOP, SLL, PFLOG, PKTAP, SLL2 = 0, 1, 9, 101, 108, 113, 117, 258, 276
IPV4, ARP, IPV6 = 0x0800, 0x0806, 0x86DD
ICMP, TCP, UDP, FRAGMENT, ICMP6 = 1, 6, 17, 44, 58
FIN, SYN, RST, PSH, ACK = 1, 2, 4, 8, 16
A, CNAME, PTR, TXT, AAAA, OPT, HTTPS = 1, 5, 12, 16, 28, 41, 65


def packed(address):
    return ipaddress.ip_address(address).packed


def mac(text):
    return bytes.fromhex(text.replace(":", ""))


def vector(width, body):
    """The bytes behind their length."""
    return len(body).to_bytes(width, "big") + body


def padded(data):
    return data + bytes(-len(data) % 4)


# Network and transport layers. Each function returns a whole IP packet.

def with_checksum(data, offset, pseudo_header=b""):
    covered = pseudo_header + data + bytes(len(data) % 2)
    checksum = 0xFFFF - int.from_bytes(covered, "big") % 0xFFFF
    return data[:offset] + struct.pack("!H", checksum) + data[offset + 2:]


def ip(src, dst, proto, payload, ttl=64, ident=0, fragment_field=0, options=b""):
    if ":" in src:
        return struct.pack("!IHBB", 6 << 28, len(payload), proto, ttl) + packed(src) + packed(dst) + payload
    size = 20 + len(options)
    header = struct.pack("!BBHHHBBH", 0x40 | size // 4, 0, size + len(payload), ident, fragment_field, ttl, proto, 0)
    return with_checksum(header + packed(src) + packed(dst) + options, 10) + payload


def checksummed(src, dst, proto, segment, offset, **ip_fields):
    pseudo_header = packed(src) + packed(dst) + struct.pack("!HH", proto, len(segment))
    return ip(src, dst, proto, with_checksum(segment, offset, b"" if proto == ICMP else pseudo_header), **ip_fields)


def tcp(src, src_port, dst, dst_port, flags=SYN, seq=0, ack=0, payload=b"", **ip_fields):
    header = struct.pack("!HHIIBBHHH", src_port, dst_port, seq % 2**32, ack % 2**32, 0x50, flags, 65535, 0, 0)
    return checksummed(src, dst, TCP, header + payload, 16, **ip_fields)


def udp(src, src_port, dst, dst_port, payload=b"", **ip_fields):
    header = struct.pack("!HHHH", src_port, dst_port, 8 + len(payload), 0)
    return checksummed(src, dst, UDP, header + payload, 6, **ip_fields)


def icmp(src, dst, kind, code=0, body=bytes(4), **ip_fields):
    """`body` is all that follows the checksum."""
    return checksummed(src, dst, ICMP6 if ":" in src else ICMP, bytes([kind, code, 0, 0]) + body, 2, **ip_fields)


def echo(src, dst, payload=b"", reply=False, ident=1, seq=1):
    kind = (129 if reply else 128) if ":" in src else (0 if reply else 8)
    return icmp(src, dst, kind, 0, struct.pack("!HH", ident, seq) + payload)


def addresses(packet):
    """The source and destination of an IP packet."""
    ends = (packet[8:24], packet[24:40]) if packet[0] >> 4 == 6 else (packet[12:16], packet[16:20])
    return tuple(str(ipaddress.ip_address(end)) for end in ends)


def fragments(packet, size, ident=1):
    """Splits a packet without options into pieces of `size` bytes, a multiple of 8."""
    src, dst = addresses(packet)
    proto, data = (packet[6], packet[40:]) if ":" in src else (packet[9], packet[20:])
    pieces = []
    for at in range(0, len(data), size):
        piece, more = data[at:at + size], at + size < len(data)
        if ":" in src:
            pieces.append(ip(src, dst, FRAGMENT, struct.pack("!BBHI", proto, 0, at | more, ident) + piece))
        else:
            pieces.append(ip(src, dst, proto, piece, ident=ident, fragment_field=more << 13 | at // 8))
    return pieces


def arp(sender=HOST, target=GATEWAY, sender_mac=HOST_MAC, target_mac=None):
    """A request, or a reply if `target_mac` is given. Send it with `ethertype=ARP`."""
    return (struct.pack("!HHBBH", 1, IPV4, 6, 4, 2 if target_mac else 1) + mac(sender_mac) + packed(sender)
            + (mac(target_mac) if target_mac else bytes(6)) + packed(target))


# DNS, TLS and HTTP messages.

def dns_name(name):
    return b"".join(vector(1, label.encode("latin-1")) for label in name.split(".") if label) + b"\0"


def dns_record(name, value, kind=None, ttl=300):
    """An address makes an A or AAAA record and another string a CNAME; bytes need `kind`."""
    if isinstance(value, str):
        try:
            value, kind = packed(value), kind or (AAAA if ":" in value else A)
        except ValueError:
            value, kind = dns_name(value), kind or CNAME
    return dns_name(name) + struct.pack("!HHI", kind, 1, ttl) + vector(2, value)


def dns_message(ident, flags, name, kind, answers=(), additional=()):
    header = struct.pack("!6H", ident, flags, 1, len(answers), 0, len(additional))
    return header + dns_name(name) + struct.pack("!HH", kind, 1) + b"".join([*answers, *additional])


def dns_query(name, kind=A, ident=1, additional=()):
    return dns_message(ident, 0x0100, name, kind, (), additional)


def dns_reply(name, answers, kind=A, ident=1, rcode=0, additional=()):
    return dns_message(ident, 0x8180 | rcode, name, kind, answers, additional)


def tls_record(content_type, body):
    return bytes([content_type, 3, 3]) + vector(2, body)


def client_hello(name, extensions=()):
    """The handshake message alone. `name` may be None; `extensions` are (type, bytes) pairs."""
    server_name = [] if name is None else [(0, vector(2, b"\0" + vector(2, name.encode("latin-1"))))]
    listed = [*extensions, *server_name, (43, b"\2\3\4")]
    body = (b"\3\3" + bytes(range(32)) + vector(1, b"") + vector(2, b"\x13\x01") + vector(1, b"\0")
            + vector(2, b"".join(struct.pack("!H", kind) + vector(2, value) for kind, value in listed)))
    return b"\1" + vector(3, body)


def tls_hello(name, extensions=()):
    return tls_record(22, client_hello(name, extensions))


def http_request(host, target="/", method="GET", body=b""):
    length = f"Content-Length: {len(body)}\r\n" if body else ""
    return f"{method} {target} HTTP/1.1\r\nHost: {host}\r\n{length}\r\n".encode("latin-1") + body


# Link layers. Without `ethertype`, the payload is an IP packet.

def type_of(packet):
    return IPV6 if packet[0] >> 4 == 6 else IPV4


def ethernet(payload, src=HOST_MAC, dst=GATEWAY_MAC, ethertype=None, vlans=()):
    tags = b"".join(struct.pack("!HH", 0x8100, vlan) for vlan in vlans)
    return mac(dst) + mac(src) + tags + struct.pack("!H", ethertype or type_of(payload)) + payload


def cooked(payload, outbound, version=2, ethertype=None, loopback=False):
    """SLL or SLL2. As on Linux, a loopback frame is marked as arriving."""
    kind, hardware = 4 if outbound and not loopback else 0, 772 if loopback else 1
    source, ethertype = mac(HOST_MAC if outbound else GATEWAY_MAC), ethertype or type_of(payload)
    if version == 1:
        return struct.pack("!HHH8sH", kind, hardware, 6, source, ethertype) + payload
    return struct.pack("!HHIHBB8s", ethertype, 0, 1 if loopback else 2, hardware, kind, 6, source) + payload


def darwin_family(packet):
    return 30 if type_of(packet) == IPV6 else 2


def null(packet):
    return struct.pack("<I", darwin_family(packet)) + packet


def ppp(packet, start=b"\0"):
    """`start` is all that comes before the protocol's last byte."""
    return start + (b"\x57" if type_of(packet) == IPV6 else b"\x21") + packet


def pflog(packet, outbound=True, blocked=False, interface="en0", uid=2**32 - 1, pid=0, size=61):
    header = struct.pack("<BBBB16s24xIi8xB", size, darwin_family(packet), blocked, 0, interface.encode(), uid, pid,
                         2 if outbound else 1)
    return padded(header.ljust(size, b"\0")) + packet


def pktap(frame, outbound=True, interface="en0", pid=0, program="", link=ETHERNET):
    header = struct.pack("<III24sI12xi17s", 108, 1, link, interface.encode(), 2 if outbound else 1, pid,
                         program.encode())
    return header.ljust(108, b"\0") + frame


# Capture files. Times are microseconds, and `order` is struct's "<" or ">".

def pcap(records, link=ETHERNET, order="<", nanoseconds=False, snap=262144):
    """`records` are (time, frame) pairs."""
    parts = [struct.pack(order + "IHHiIII", 0xA1B23C4D if nanoseconds else 0xA1B2C3D4, 2, 4, 0, 0, snap, link)]
    for time, frame in records:
        fraction = time % SECOND * (1000 if nanoseconds else 1)
        parts += struct.pack(order + "4I", time // SECOND, fraction, min(len(frame), snap), len(frame)), frame[:snap]
    return b"".join(parts)


def block(kind, body, options=(), order="<"):
    """A pcapng block. `options` are (code, bytes) pairs."""
    listed = [*options, (0, b"")] if options else []
    body = padded(body) + b"".join(struct.pack(order + "HH", code, len(data)) + padded(data) for code, data in listed)
    size = struct.pack(order + "I", len(body) + 12)
    return struct.pack(order + "I", kind) + size + body + size


def section_block(order="<"):
    return block(0x0A0D0D0A, struct.pack(order + "IHHq", 0x1A2B3C4D, 1, 0, -1), order=order)


def interface_block(link=ETHERNET, name=None, options=(), snap=0, order="<"):
    named = [(2, name.encode())] if name else []
    return block(1, struct.pack(order + "HHI", link, 0, snap), [*named, *options], order)


def packet_block(time, frame, interface=0, outbound=None, options=(), order="<"):
    """`outbound` of None leaves the direction flags out."""
    flags = [] if outbound is None else [(2, struct.pack(order + "I", 2 if outbound else 1))]
    header = struct.pack(order + "5I", interface, time >> 32, time % 2**32, len(frame), len(frame))
    return block(6, header + frame, [*flags, *options], order)


Packet = namedtuple("Packet", "time outbound data ethertype")


def framed(packet, link):
    data, outbound = packet.data, packet.outbound
    loopback = packet.ethertype is None and all(ipaddress.ip_address(end).is_loopback for end in addresses(data))
    if link in (SLL, SLL2):
        return cooked(data, outbound, 1 if link == SLL else 2, packet.ethertype, loopback)
    if link in (ETHERNET, PKTAP):
        macs = (HOST_MAC, GATEWAY_MAC) if outbound else (GATEWAY_MAC, HOST_MAC)
        frame = ethernet(data, *(["00" * 6] * 2 if loopback else macs), packet.ethertype)
        return frame if link == ETHERNET else pktap(frame, outbound, "lo0" if loopback else "en0")
    return {RAW: bytes, NULL: null, PFLOG: lambda whole: pflog(whole, outbound)}[link](data)


class Capture:
    """What one host sent and received, a millisecond apart. `packets` may be edited before saving."""

    def __init__(self, start=START):
        self.packets, self.time, self.last_port = [], start, 40000

    def add(self, outbound, data, ethertype=None):
        self.packets.append(Packet(self.time, outbound, data, ethertype))
        return self.wait(0.001)

    def send(self, data, ethertype=None):
        return self.add(True, data, ethertype)

    def receive(self, data, ethertype=None):
        return self.add(False, data, ethertype)

    def wait(self, seconds):
        self.time += round(seconds * SECOND)
        return self

    def local_end(self, remote, local=None, local_port=None):
        """The host's address that suits `remote`, and a fresh port, unless they are given."""
        self.last_port += 1
        usual = remote if ipaddress.ip_address(remote).is_loopback else HOST6 if ":" in remote else HOST
        return local or usual, local_port or self.last_port

    def exchange(self, remote, port, request, reply=None, local=None, local_port=None):
        """A UDP datagram, and its reply if there is one."""
        here = self.local_end(remote, local, local_port)
        self.send(udp(*here, remote, port, request))
        return self if reply is None else self.receive(udp(remote, port, *here, reply))

    def lookup(self, name, *chain, resolver=RESOLVER):
        """A query and its answer: any CNAME targets in order, then addresses. Without any, NXDOMAIN."""
        kind, owner, answers = AAAA if chain and ":" in chain[-1] else A, name, []
        for value in chain:
            answers.append(dns_record(owner, value))
            if answers[-1].endswith(dns_name(value)):
                owner = value
        return self.exchange(resolver, 53, dns_query(name, kind), dns_reply(name, answers, kind, rcode=3 * (not chain)))

    def connect(self, remote, port, local=None, local_port=None):
        """A connection that the host opened, with its handshake done."""
        return Connection(self, self.local_end(remote, local, local_port), (remote, port)).handshake(True)

    def accept(self, remote, local_port, remote_port=50000, local=None):
        """A connection opened from outside, with its handshake done."""
        return Connection(self, self.local_end(remote, local, local_port), (remote, remote_port)).handshake(False)

    def records(self, link=ETHERNET):
        return [(packet.time, framed(packet, link)) for packet in self.packets]

    def pcap(self, link=ETHERNET, **options):
        """Ethernet, RAW and NULL need `--local`; SLL, SLL2, PFLOG and PKTAP hold the direction."""
        return pcap(self.records(link), link, **options)

    def pcapng(self, link=ETHERNET, interface="eth0", directions=True, order="<"):
        blocks = [packet_block(packet.time, framed(packet, link), 0, packet.outbound if directions else None, (), order)
                  for packet in self.packets]
        return b"".join([section_block(order), interface_block(link, interface, order=order), *blocks])


class Connection:
    """One TCP connection in a Capture. Made directly, it has no handshake: it began earlier."""

    def __init__(self, capture, local, remote, local_seq=1000, remote_seq=500_000):
        self.capture, self.local, self.remote = capture, local, remote
        self.seq = {True: local_seq, False: remote_seq}

    def segment(self, outbound, flags, payload=b"", seq=None):
        """The next segment. With `seq`, one at that place, which leaves the count as it was."""
        ends = (*self.local, *self.remote) if outbound else (*self.remote, *self.local)
        ack = self.seq[not outbound] if flags & ACK else 0
        self.capture.add(outbound, tcp(*ends, flags, self.seq[outbound] if seq is None else seq, ack, payload))
        if seq is None:
            self.seq[outbound] += len(payload) + bool(flags & (SYN | FIN))
        return self

    def handshake(self, outbound):
        return self.segment(outbound, SYN).segment(not outbound, SYN | ACK).segment(outbound, ACK)

    def stream(self, outbound, data, size):
        for at in range(0, len(data), size):
            self.segment(outbound, PSH | ACK, data[at:at + size])
        return self

    def send(self, data, size=1400):
        return self.stream(True, data, size)

    def receive(self, data, size=1400):
        return self.stream(False, data, size)

    def close(self):
        return self.segment(True, FIN | ACK).segment(False, FIN | ACK).segment(True, ACK)
