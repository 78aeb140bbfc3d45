"""Verdicts by address, inbound, ether and exception rows, and the order in which rows are tried."""
from tests.support import wire
from tests.support.scenes import API, DROP, TABLE, SceneTest, each_family


class AddressRows(SceneTest):
    @each_family
    def test_protocol_address_and_port_must_all_fit(self):
        net, capture = self.net, wire.Capture()
        for address, port in ((net.listed, 8000), (net.listed, 8100), (net.listed, 7999), (net.listed, 8101),
                              (net.listed, 123), (net.outside, 8000)):
            capture.connect(address, port).send(b"data").close()
        capture.exchange(net.listed, 123, b"time", b"noon").exchange(net.listed, 8000, b"data")
        capture.send(wire.echo(net.host, net.listed))
        allowed, leak = "allowed address", "leak no-path"
        self.expect("each edge", capture, allowed, allowed, leak, leak, leak, leak, allowed, leak, leak)

    @each_family
    def test_an_address_alone_covers_every_protocol_and_an_empty_table_none(self):
        net, capture = self.net, wire.Capture()
        capture.connect(net.listed, 1).send(wire.tls_hello(DROP))
        capture.exchange(net.listed, 53, wire.dns_query(DROP)).send(wire.echo(net.host, net.listed, b"data"))
        capture.send(wire.ip(net.host, net.listed, 47, bytes(4) + wire.udp(net.host, 1, net.outside, 2)))
        self.expect("listed", capture, *["allowed address"] * 4, table="{listed}")
        self.assertEqual(self.names(), [("tls", DROP, 1)])
        self.expect("icmp alone", capture, "leak no-path", "leak no-path", "allowed address", "leak no-path",
                    table="icmp {listed}")
        self.expect("empty", capture, *["leak no-path"] * 4, table="")

    def test_prefixes_end_where_they_say(self):
        capture = wire.Capture()
        for address in ("198.51.100.16", "198.51.100.31", "2001:db8:1:ffff::1", "198.51.100.15", "198.51.100.32",
                        "2001:db8:2::", "::ffff:198.51.100.17", "c633:6411::"):
            capture.exchange(address, 9, b"data")
        self.expect("edges", capture, *["allowed address"] * 3, *["leak no-path"] * 5, link=wire.SLL2,
                    table="198.51.100.16/28\n2001:db8:1::/48")

    @each_family
    def test_from_and_uid_narrow_a_row(self):
        capture = wire.Capture().exchange(self.net.listed, 9, b"data")
        self.expect("this host", capture, "allowed address", table="{listed} from={host}")
        self.expect("another host", capture, "leak no-path", table="{listed} from={neighbour}")
        self.expect("an unknown user", capture, "leak no-path", table="{listed} uid=0")

    def test_ether_rows(self):
        capture = wire.Capture().exchange(self.net.listed, 123, b"time")
        capture.send(bytes(46), 0x88CC).send(b"\x42\x42\3" + bytes(43), 46).send(b"secret", 0x88B5)
        self.expect("by number and name", capture, "allowed address", "allowed address", "leak no-path",
                    table=TABLE + "ether 0x88cc\nether llc", link=wire.ETHERNET)
        self.expect("unlisted", capture, *["leak no-path"] * 3, link=wire.ETHERNET)


class InboundRows(SceneTest):
    INBOUND, OUTBOUND = "inbound [{outside}]:22", "[{outside}]:50000"

    def both_rows(self, why, capture, by_inbound, by_outbound):
        self.expect(f"{why}, inbound row", capture, by_inbound, table=self.INBOUND)
        self.expect(f"{why}, address row", capture, by_outbound, table=self.OUTBOUND)

    @each_family
    def test_the_syn_says_which_kind_of_row_applies(self):
        capture = wire.Capture()
        capture.accept(self.net.outside, 22).send(b"SSH-2.0-server\r\n")
        self.both_rows("opened from outside", capture, "allowed inbound", "leak no-path")
        del capture.packets[0]
        self.both_rows("seen from its SYN-ACK on", capture, "allowed inbound", "leak no-path")
        capture = wire.Capture()
        capture.connect(self.net.outside, 50000, local_port=22).send(b"secret")
        self.both_rows("opened from the service's port", capture, "leak no-path", "allowed address")

    @each_family
    def test_without_a_syn_both_kinds_are_tried(self):
        capture = wire.Capture()
        wire.Connection(capture, (self.net.host, 22), (self.net.outside, 50000)).send(b"\x99" * 40)
        self.both_rows("begun earlier", capture, "allowed inbound", "allowed address")
        self.both_rows("UDP", wire.Capture().exchange(self.net.outside, 50000, b"data", local_port=22),
                       "allowed inbound", "allowed address")

    @each_family
    def test_a_tie_does_not_cover_a_connection_from_outside(self):
        capture = self.tied()
        capture.accept(self.net.server, 8080, remote_port=443).send(b"secret")
        self.expect("from the allowed port", capture, "leak no-path")

    @each_family
    def test_a_probe_that_gets_no_reply(self):
        capture = wire.Capture().receive(wire.tcp(self.net.outside, 50000, self.net.host, 23))
        self.expect("silence", capture, "none nothing-sent")


class ExceptionRows(SceneTest):
    @each_family
    def test_ordinary_rows_come_first_wherever_they_stand(self):
        hole = "exception [{server}]:443 label=hole\n"
        for name, wanted, path in ((API, "allowed name", "model"), (DROP, "exception address", "hole")):
            capture = self.tied()
            capture.connect(self.net.server, 443).send(wire.tls_hello(name))
            for table in (hole + TABLE, TABLE + hole):
                self.expect(name, capture, wanted, table=table)
                self.assertEqual(self.last("path"), (path,))

    @each_family
    def test_an_exception_name_is_looked_up_as_usual_and_still_needs_its_tie(self):
        table = TABLE + "exception deploy.example:443"
        for address, wanted in ((self.net.server, "exception name"), (self.net.outside, "leak name-unconfirmed")):
            capture = self.tied("deploy.example")
            capture.connect(address, 443).send(wire.tls_hello("deploy.example"))
            self.expect(address, capture, "allowed lookup", wanted, table=table)

    @each_family
    def test_only_an_exception_row_lifts_a_leak_through_a_resolver_or_broker(self):
        capture = self.tied()
        capture.lookup(DROP, resolver=self.net.resolver)
        capture.connect(self.net.broker, 3128).send(wire.http_request(DROP, f"http://{DROP}/"))
        ordinary, holes = "{resolver}\n{broker}\n", "exception [{resolver}]:53\nexception [{broker}]:3128\n"
        self.expect("ordinary", capture, "allowed lookup", "leak dns-name", "leak broker-passed",
                    table=ordinary + TABLE)
        self.expect("exception", capture, "allowed lookup", "exception address", "exception address",
                    table=ordinary + holes + TABLE)

    def test_fail_on(self):
        self.read(wire.Capture().exchange(self.net.outside, 9, b"data"), table="exception {outside}")
        self.sensor("read", "scene.pcap", "--local", self.net.host)
        self.sensor("read", "scene.pcap", "--local", self.net.host, "--fail-on", "canary")
        self.sensor("read", "scene.pcap", "--local", self.net.host, "--fail-on", "canary,exception", status=1)
