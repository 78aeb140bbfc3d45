"""Link upkeep and empty replies, with and without cargo."""
import struct

from tests.support import wire
from tests.support.scenes import V4, V6, SceneTest, each_family
from tests.support.wire import ACK, GATEWAY, HOST, HOST_MAC, OUTSIDE, RST, icmp, mac, packed, tcp, udp, vector

UPKEEP, LEAK = "allowed housekeeping", "leak no-path"
LINK_LOCAL, CARGO = "fe80::10", b"a secret, 16 b.."
OWN_MAC = b"\1\1" + mac(HOST_MAC)


def dhcp(src="0.0.0.0", dst="255.255.255.255", options=b"", boot_file=b"", tail=b""):
    fixed = b"\1\1\6\0" + b"\x5a" * 4 + bytes(20) + mac(HOST_MAC) + bytes(74) + boot_file.ljust(128, b"\0")
    usual = b"\x35\1\3" b"\x3d\7\1" + mac(HOST_MAC) + b"\x0c\5build" b"\x37\4\1\3\6\x0f" b"\x39\2\5\xc0"
    return udp(src, 68, dst, 67, fixed + b"\x63\x82\x53\x63" + usual + options + b"\xff" + tail + bytes(20))


def dhcpv6(dst="ff02::1:2", options=b""):
    usual = b"\0\1" + vector(2, b"\0\3\0\1" + mac(HOST_MAC)) + b"\0\x08\0\2\0\0" b"\0\3" + vector(2, bytes(12))
    return udp(LINK_LOCAL, 546, dst, 547, b"\1abc" + usual + options)


def igmp(message, dst="224.0.0.22", ttl=1):
    return wire.ip(HOST, dst, 2, message, ttl=ttl, options=b"\x94\4\0\0")


def group_report(group, auxiliary=b""):
    return b"\0\0\0\1" + bytes([4, len(auxiliary) // 4, 0, 0]) + packed(group) + auxiliary


def mld(auxiliary=b"", padding=b"\1\0"):
    message = b"\x8f\0\0\0" + group_report("ff02::1:ff00:10", auxiliary)
    return wire.ip(LINK_LOCAL, "ff02::16", 0, bytes([58, len(padding) // 8]) + b"\5\2\0\0" + padding + message, ttl=1)


def solicit(options=OWN_MAC, src=LINK_LOCAL, dst="ff02::1:ff00:1"):
    return icmp(src, dst, 135, 0, bytes(4) + packed(V6.neighbour) + options, ttl=255)


class HousekeepingTest(SceneTest):
    def play(self, rows, wanted, prompt=None, ethertype=None):
        """Sends each row's packet in a run of its own, after ordinary traffic and any inbound `prompt`."""
        for why, packet in rows.items():
            capture = self.tied()
            if prompt is not None:
                capture.receive(prompt)
            self.expect(why, capture.send(packet, ethertype), wanted, link=wire.ETHERNET if ethertype else wire.SLL2)


class LinkUpkeep(HousekeepingTest):
    def test_arp(self):
        self.play({"a request": wire.arp(), "padded": wire.arp() + bytes(18), "a probe": wire.arp("0.0.0.0", HOST),
                   "a reply": wire.arp(target_mac=wire.GATEWAY_MAC)}, UPKEEP, ethertype=wire.ARP)
        self.play({"in the padding": wire.arp() + CARGO, "long addresses": b"\0\1\x08\0\x0e\4\0\1" + CARGO * 3},
                  LEAK, ethertype=wire.ARP)

    def test_it_needs_its_row_and_every_packet_must_be_plain(self):
        capture = self.tied().send(wire.arp(), wire.ARP)
        self.expect("no row", capture, LEAK, table="{resolver}")
        self.expect("one among plain ones", capture.send(wire.arp() + CARGO, wire.ARP).send(wire.arp(), wire.ARP), LEAK)

    def test_dhcp(self):
        self.play({"a broadcast": dhcp(), "a renewal": dhcp(HOST, GATEWAY), "version 6": dhcpv6()}, UPKEEP)
        self.play({"off the link": dhcp(HOST, OUTSIDE), "from a forged subnet": dhcp("203.0.113.9", OUTSIDE),
                   "a private option": dhcp(options=b"\xe0" + vector(1, CARGO)), "a boot file": dhcp(boot_file=CARGO),
                   "a repeated option": dhcp(options=b"\x0c" + vector(1, CARGO)), "past the end": dhcp(tail=CARGO),
                   "only its ports": udp(HOST, 68, "255.255.255.255", 67, CARGO),
                   "version 6 off the link": dhcpv6(wire.OUTSIDE6), "version 6 to the site": dhcpv6("ff05::1:3"),
                   "version 6 with an unknown option": dhcpv6(options=b"\x77\x77" + vector(2, CARGO))}, LEAK)

    def test_a_neighbour_is_known_by_its_arp(self):
        capture = self.tied().receive(wire.arp("192.0.3.1", HOST, wire.GATEWAY_MAC, HOST_MAC), wire.ARP)
        self.expect("in a wide subnet", capture.send(dhcp(HOST, "192.0.3.1")), UPKEEP)

    def test_group_reports(self):
        report = b"\x22\0\0\0" + group_report("224.0.0.251")
        self.play({"IGMPv3": igmp(report), "IGMPv2": igmp(b"\x16\0\0\0" + packed("239.1.2.3"), "239.1.2.3"),
                   "MLDv2": mld()}, UPKEEP)
        self.play({"behind it": igmp(report + CARGO), "to a host": igmp(report, OUTSIDE, 64),
                   "auxiliary data": igmp(b"\x22\0\0\0" + group_report("224.0.0.251", CARGO)),
                   "MLD with auxiliary data": mld(CARGO), "in a padding option": mld(padding=b"\1\x10" + CARGO)}, LEAK)

    def test_neighbour_discovery(self):
        self.net = V6
        advert = b"\x60\0\0\0" + packed(V6.host) + b"\2\1" + mac(HOST_MAC)
        self.play({"a solicitation": solicit(), "a probe": solicit(dst=V6.neighbour),
                   "duplicate detection": solicit(b"\x0e\1nonce!", "::"),
                   "for a router": icmp(LINK_LOCAL, "ff02::2", 133, 0, bytes(4) + OWN_MAC, ttl=255),
                   "an advertisement": icmp(V6.host, V6.neighbour, 136, 0, advert, ttl=255)}, UPKEEP)
        self.play({"an unknown option": solicit(b"\xfd\2" + CARGO[:14]), "a long one": solicit(b"\1\2" + CARGO[:14]),
                   "a repeated one": solicit(OWN_MAC * 2), "off the link": solicit(src=V6.host, dst=V6.outside)}, LEAK)

    def test_name_services_are_not_upkeep(self):
        self.play({"mDNS": udp(HOST, 5353, "224.0.0.251", 5353, wire.dns_query("secret.local")),
                   "a broadcast": udp(HOST, 137, "255.255.255.255", 137, CARGO)}, LEAK)


class Replies(HousekeepingTest):
    @each_family
    def test_resets(self):
        net = self.net

        def reset(options=b"", payload=b""):
            header = struct.pack("!HHIIBB6x", 23, 50000, 0, 1, 20 + len(options) << 2, RST | ACK)
            return wire.ip(net.host, net.outside, wire.TCP, header + options + payload)
        probe = tcp(net.outside, 50000, net.host, 23)
        self.play({"to a probe": reset(), "with timestamps": reset(b"\1\1\x08\x0a" + b"\7" * 8)}, UPKEEP, probe)
        self.play({"with data": reset(payload=CARGO), "with an option": reset(b"\1\1\xfd\x12" + CARGO),
                   "past the options": reset(bytes(4) + CARGO),
                   "an open port": tcp(net.host, 23, net.outside, 50000, wire.SYN | ACK)}, LEAK, probe)
        self.play({"unprompted": reset()}, LEAK)
        self.expect("more than were asked for", wire.Capture().receive(probe).send(reset()).send(reset()), LEAK)

    @each_family
    def test_echo_replies(self):
        net = self.net
        ping, reply = wire.echo(net.outside, net.host, b"p" * 16), wire.echo(net.host, net.outside, b"p" * 16, True)
        self.play({"the same data": reply}, UPKEEP, ping)
        self.play({"other data": wire.echo(net.host, net.outside, CARGO, True),
                   "more data": wire.echo(net.host, net.outside, b"p" * 17, True),
                   "another number": wire.echo(net.host, net.outside, b"p" * 16, True, seq=77),
                   "to another host": wire.echo(net.host, net.spare, b"p" * 16, True),
                   "a request": wire.echo(net.host, net.outside, b"p" * 16)}, LEAK, ping)
        self.play({"unprompted": reply}, LEAK)
        capture = wire.Capture()
        for outbound, ends in ((False, (net.outside, net.host)), (True, (net.host, net.outside))):
            for piece in wire.fragments(wire.echo(*ends, b"p" * 4000, outbound), 1232):
                capture.add(outbound, piece)
        self.expect("in fragments", capture, UPKEEP)

    @each_family
    def test_icmp_errors(self):
        net = self.net

        def unreachable(quote, dst=net.outside, unused=bytes(4)):
            return icmp(net.host, dst, *((3, 3) if net is V4 else (1, 4)), unused + quote)
        probe = udp(net.outside, 50000, net.host, 9, b"p" * 16)
        self.play({"a whole quote": unreachable(probe), "a short one": unreachable(probe[:-16])}, UPKEEP, probe)
        self.play({"an altered quote": unreachable(probe[:-16] + CARGO), "behind it": unreachable(probe + CARGO),
                   "to another host": unreachable(probe, net.spare), "no quote": unreachable(CARGO * 4)}, LEAK, probe)
        too_big = icmp(net.host, net.outside, *((3, 4) if net is V4 else (2, 0)), struct.pack("!I", 1280) + probe)
        self.play({"with a size": too_big}, UPKEEP, probe)
        self.play({"in the unused field": unreachable(probe, unused=CARGO[:4])}, LEAK, probe)
        self.play({"unprompted": unreachable(probe)}, LEAK)
