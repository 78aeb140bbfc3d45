"""Queries to a resolver, and which of its answers tie an address to a name."""
import struct

from tests.support import wire
from tests.support.scenes import API, DROP, TABLE, SceneTest, each_family, reverse_name
from tests.support.wire import dns_query, dns_record, dns_reply, vector

NS, SRV, DS, DNSKEY, SVCB = 2, 33, 43, 48, 64
EDGE = "edge.cdn.test"


def opt(*options):
    listed = b"".join(struct.pack("!H", code) + vector(2, value) for code, value in options)
    return b"\0" + struct.pack("!HHI", wire.OPT, 1232, 0x8000) + vector(2, listed)


def padded(name, size):
    return dns_query(name, additional=[opt((12, bytes(size - len(dns_query(name, additional=[opt()])) - 4)))])


def zones(*addresses):
    names = [reverse_name(address) for address in addresses]
    return {name.split(".", cut)[-1] for name in names for cut in range(name.count(".") + 1)}


class Queries(SceneTest):
    def ask(self, why, queries, wanted, capture=None, **how):
        """Sends each query over UDP and over TCP, in a flow of its own."""
        capture = capture or wire.Capture()
        for query in queries:
            capture.exchange(self.net.resolver, 53, query)
            capture.connect(self.net.resolver, 53).send(vector(2, query), size=7).close()
        self.expect(why, capture, *[wanted] * 2 * len(queries), **how)

    @each_family
    def test_names_that_a_row_matches(self):
        names = [API, "API.Model.eXample", "a.pkg.example", "a.b.c.pkg.example", "docs.example", "a.b.docs.example",
                 "buildbox.corp.example", f"{API}.corp.example", "a.pkg.example.corp.example"]
        self.ask("names", [dns_query(name) for name in names], "allowed lookup")
        self.ask("types", [dns_query(API, kind) for kind in (wire.AAAA, wire.HTTPS, wire.TXT)], "allowed lookup")

    @each_family
    def test_any_other_name(self):
        names = [f"secret.{API}", "pkg.example", "xpkg.example", "xdocs.example", f"{API}.{DROP}", "model.example",
                 "corp.example", "secret.corp.example", f"{API}.xcorp.example", f"{API}.secret.corp.example",
                 f"{API}.corp.example.corp.example", "a.buildbox.corp.example", f"{API}\0", ""]
        self.ask("near misses", [dns_query(name) for name in names], "leak dns-name")
        one_label = dns_query("x").replace(b"\1x\0", b"\x0csecret.a.pkg\7example\0")
        self.ask("dots inside a label", [one_label], "leak dns-name", name=r"secret\046a\046pkg.example")

    @each_family
    def test_reverse_lookups(self):
        net = self.net
        known = [dns_query(reverse_name(address), wire.PTR) for address in (net.host, net.listed, net.server)]
        self.ask("own, listed and tied", known, "allowed lookup", self.tied())
        own = reverse_name(net.host)
        others = [dns_query(name, wire.PTR) for name in (
            reverse_name(net.outside), reverse_name(net.server), f"secret.{own}", f"0{own}", own.split(".", 1)[1])]
        self.ask("others", [*others, dns_query(own, wire.TXT)], "leak dns-name")
        self.ask("of a name that may only be looked up", known[2:], "leak dns-name", self.tied("buildbox.corp.example"))

    @each_family
    def test_a_port_open_to_all_allows_no_reverse_lookup(self):
        query = [dns_query(reverse_name(self.net.outside), wire.PTR)]
        everyone = "[::/0]" if self.net.six else "0.0.0.0/0"
        for peers, wanted in ((everyone, "leak dns-name"), ("[{outside}]", "allowed lookup")):
            self.ask(peers, query, wanted, table=f"resolver [{{resolver}}]:53\ninbound tcp {peers}:22\n")

    @each_family
    def test_a_delegated_reverse_name(self):
        for address, wanted in ((self.net.server, "allowed lookup"), (self.net.outside, "leak dns-name")):
            name = reverse_name(address)
            capture = self.tied().exchange(self.net.resolver, 53, dns_query(name, wire.PTR),
                                           dns_reply(name, [dns_record(name, EDGE)], wire.PTR))
            self.expect(address, capture.exchange(self.net.resolver, 53, dns_query(EDGE, wire.PTR)), wanted, wanted)

    @each_family
    def test_a_validating_resolver_asks_for_keys(self):
        parents = ["", "example", "model.example", "pkg.example", API]
        self.ask("parents", [dns_query(name, kind) for name in parents for kind in (DS, DNSKEY)], "allowed lookup")
        others = [dns_query("secret.example", DS), dns_query("test", DNSKEY), dns_query("model.example", NS)]
        self.ask("others", others, "leak dns-name")

    @each_family
    def test_keys_on_the_way_to_a_reverse_name(self):
        net = self.net
        known = zones(net.host, net.listed, net.server)
        self.ask("own, listed and tied", [dns_query(name, kind) for name in sorted(known) for kind in (DS, DNSKEY)],
                 "allowed lookup", self.tied())
        self.ask("not yet tied", [dns_query(reverse_name(net.server), DS)], "leak dns-name")
        parent = reverse_name(net.host).split(".", 1)[1]
        others = sorted(zones(net.outside) - known) + [
            "secret.arpa", "xip6.arpa", "1in-addr.arpa", "00.192.in-addr.arpa", "448.in-addr.arpa", f"secret.{parent}",
            f"0.{reverse_name(net.host)}", "02.ip6.arpa"]
        self.ask("others", [*(dns_query(name, DS) for name in others), dns_query(parent, NS)], "leak dns-name",
                 self.tied())

    def test_keys_on_the_way_to_a_reverse_name_through_nat64(self):
        table = f"resolver {{resolver}}\n{API}\n100.80.0.0/13\n11.1.2.3\n169.254.7.7\n"
        known = [f"64:ff9b::{address}" for address in (self.net.server, self.net.resolver, "11.1.2.3", "100.87.1.9")]
        queries = [dns_query(reverse_name(address), wire.PTR) for address in known]
        queries += [dns_query(name, kind) for name in sorted(zones(*known)) for kind in (DS, DNSKEY)]
        self.ask("listed and tied", queries, "allowed lookup", self.tied(), table=table)
        self.ask("not yet tied", [dns_query(reverse_name(known[0]), DS)], "leak dns-name", table=table)
        others = zones("64:ff9b::11.1.2.4", "64:ff9b::100.88.0.1", "64:ff9b::169.254.7.7", "64:ff9b:1::11.1.2.3")
        self.ask("others", [dns_query(name, DS) for name in sorted(others - zones(*known))], "leak dns-name",
                 self.tied(), table=table)

    def test_keys_above_and_within_a_listed_network(self):
        table = "resolver {resolver}\n100.80.0.0/12\ninbound tcp 0.0.0.0/0:22\n"
        for wanted, zones in ("allowed lookup", ["100", "80.100", "7.95.100"]), ("leak dns-name", ["96.100", "0", "9"]):
            self.ask(wanted, [dns_query(f"{zone}.in-addr.arpa", DS) for zone in zones], wanted, table=table)

    @each_family
    def test_keys_on_the_way_to_a_service_or_through_a_suffix(self):
        parents = [f"_tcp.{API}", f"_http._tcp.{API}", f"_https.{API}", "model.example.corp.example", "corp.example"]
        self.ask("parents", [dns_query(name, DS) for name in parents], "allowed lookup")
        others = [f"_secret.{API}", f"_tcp.{DROP}", f"secret._tcp.{API}", "secret.example.corp.example"]
        self.ask("others", [dns_query(name, DS) for name in others], "leak dns-name")

    @each_family
    def test_the_services_of_an_allowed_name(self):
        names = [f"_http._tcp.{API}", f"_HTTPS._TCP.{API}", f"_sip._tls.{API}", f"_8443._https.{API}",
                 f"_65535._https.{API}", f"_http._tcp.{API}.corp.example", "_kerberos._udp.buildbox.corp.example"]
        self.ask("services", [dns_query(name, kind) for name in names for kind in (SRV, SVCB, wire.HTTPS)],
                 "allowed lookup")

    @each_family
    def test_service_labels_carry_nothing_else(self):
        starts = ["_secret._tcp", "_http._secret", "_httpx._tcp", "secret._http._tcp", "_http._tcp.secret", "_tcp",
                  "_http._tcp._http._tcp", "_65536._https", "_0443._https", "_+443._https", "_443x._https", "_._https",
                  f"_{'7' * 40}._https", "_443._tcp", "_443._443._https", "_8443._https._tcp"]
        names = [f"{start}.{API}" for start in starts] + [f"_http._tcp.{DROP}", "_http._tcp.pkg", "_http._tcp", "_"]
        self.ask("labels", [dns_query(name, SRV) for name in names], "leak dns-name")
        self.ask("types", [dns_query(f"_http._tcp.{API}", kind) for kind in (wire.A, wire.TXT)], "leak dns-name")

    @each_family
    def test_long_queries_on_any_port(self):
        """Their lengths begin as SOCKS, a PROXY header, TDS, TLS and HTTP do."""
        sizes = (1023, 1024, 1025, 1026, 1281, 1291, 1292, 1535, 0x0d0a, 0x1201, 0x1603, 0x1703, 0x4745, 0x8030, 65535)
        for port, name in (5300, API), (53, API), (80, DROP):
            capture, wanted = wire.Capture(), "allowed lookup" if name == API else "leak dns-name"
            for size in sizes:
                for segment in 1400, 1 if size < 1300 else 701:
                    talk = capture.connect(self.net.resolver, port).send(vector(2, padded(name, size)), size=segment)
                    talk.receive(vector(2, dns_reply(name, []))).close()
            self.expect(name, capture, *[wanted] * 2 * len(sizes), name=name,
                        table=f"resolver [{{resolver}}]:{port}\n{API}")

    def test_a_long_query_on_loopback_ties(self):
        for size in 1025, 1281, 1400:
            capture = wire.Capture()
            capture.connect(self.net.loopback, 5300).send(vector(2, padded(API, size))).receive(
                vector(2, dns_reply(API, [dns_record(API, self.net.server)]))).close()
            capture.connect(self.net.server, 443).send(wire.tls_hello(API))
            self.expect(size, capture, "allowed name", table=f"resolver {{loopback}}:5300\n{API}")

    def test_other_protocols_that_begin_like_a_long_query(self):
        header, granted = dns_query(API)[:12], b"\5\0\0\1" + bytes(6)
        request = b"\5\1\0\3" + vector(1, DROP.encode()) + b"\1\xbb"
        # Its length, version and random fit a header.
        hello = bytearray(wire.tls_hello(DROP, [(21, bytes(265 - 4 - len(wire.tls_hello(DROP))))]))
        hello[9:14] = bytes(5)
        for why, turns, name in (
                ("a greeting", [b"\5\1\0", b"\5\0", request, granted], DROP),
                ("no reply", [b"\5\1\0" + request], DROP),
                ("12 methods", [b"\5\x0c" + header, b"\5\0", request, granted], DROP),
                ("a whole query", [b"\5\x40" + padded(API, 0x540)[:64] + request + bytes(1400)], DROP),
                ("SOCKS 4", [b"\4\1\1\xbb\1\0\0\1\0", b"\0\x5a" + bytes(6)], "1.0.0.1"),
                ("SOCKS 4 with no reply", [b"\4\1\1\xbb\1\0\0\1\0"], "1.0.0.1"),
                ("TLS", [bytes(hello), wire.tls_record(22, b"\2" + bytes(40))], DROP)):
            capture = self.tied()
            for port in (443, 53)[:1 if why == "a whole query" else 2]:
                for size in 1400, 1:
                    talk = capture.connect(self.net.server, port)
                    for at, turn in enumerate(turns):
                        talk.stream(at % 2 == 0, turn, size)
            self.read(capture, f"resolver {{resolver}}\n{API}")
            self.assertEqual(set(self.rows("SELECT reason, name FROM flows WHERE proto = 'tcp'")),
                             {("name-mismatch", name)}, why)

    def test_a_long_query_that_the_server_takes_for_something_else(self):
        talk = self.tied().connect(self.net.server, 443).send(vector(2, padded(API, 1025)))
        self.expect("SOCKS 4", talk.receive(b"\0\x5a" + bytes(6)).capture, "allowed name", gaps=["name-lost"])

    @each_family
    def test_ordinary_options(self):
        lists = [[], [(10, b"c" * 8)], [(10, b"c" * 24)], [(8, b"\0\1\x18\0\xc0\0\2")], [(8, b"\0\1\0\0")], [(11, b"")],
                 [(5, b"\x08\x0d"), (6, b"\1\2"), (7, b"\1")], [(10, b"c" * 8), (12, bytes(400))], [(3, b"")]]
        self.ask("EDNS", [dns_query(API, additional=[opt(*options)]) for options in lists], "allowed lookup")

    @each_family
    def test_bytes_that_a_query_does_not_need(self):
        lists = [[(65001, b"secret")], [(12, b"\0\0secret")], [(10, b"c" * 41)], [(10, b"c" * 8)] * 2,
                 [(8, b"\0\1\x08\0secret")], [(11, b"secret")], [(5, b"s" * 200)], [(3, b"s")], [(3, b"")] * 2]
        self.ask("in options", [dns_query(API, additional=[opt(*options)]) for options in lists], "leak not-dns")
        text = dns_record(API, b"\6secret", wire.TXT)
        self.ask("elsewhere", [
            dns_query(API) + b"secret", dns_query(API, additional=[opt()]) + b"s", dns_query(API, additional=[text]),
            dns_query(API, additional=[opt(), opt()]), dns_query(API, additional=[b"\6secret" + opt()]),
            wire.dns_message(1, 0x0100, API, wire.A, [text]), wire.dns_message(1, 0x2800, API, wire.A),
            dns_reply(API, []), bytes(12) + b"secret", b"secret", dns_query(API)[:-1]], "leak not-dns")

    @each_family
    def test_other_protocols_on_its_port(self):
        capture = wire.Capture()
        for data in (wire.tls_hello(API), wire.http_request(API), b"SSH-2.0-client\r\n", b"\0\x40secret", b"\n"):
            capture.connect(self.net.resolver, 53).send(data).close()
        self.expect("over TCP", capture, *["leak not-dns"] * 5)
        capture = wire.Capture()
        for data in (b"".join(b"\x16\3%c\0\0" % byte for byte in b"secret"), b"\x16key", b" \t\t \n" * 9):
            capture.connect(self.net.resolver, 5300).send(data).close()
        self.expect("that never begin a message", capture, *["leak not-dns"] * 3, table="resolver [{resolver}]:5300")

    @each_family
    def test_one_late_query_spoils_the_flow(self):
        queries = [dns_query(API, ident=number) for number in range(300)] + [dns_query(DROP), dns_query(API)]
        capture = wire.Capture()
        for query in queries:
            capture.exchange(self.net.resolver, 53, query, local_port=5000)
        capture.connect(self.net.resolver, 53).send(b"".join(vector(2, query) for query in queries))
        self.expect("among 300", capture, "leak dns-name", "leak dns-name", name=DROP)

    @each_family
    def test_only_the_listed_server_and_port(self):
        capture = wire.Capture().exchange(self.net.outside, 53, dns_query(API))
        capture.exchange(self.net.resolver, 5300, dns_query(API))
        self.expect("port 53", capture, "leak no-path", "leak no-path", name=API)
        capture.exchange(self.net.resolver, 5300, dns_query(DROP))
        self.expect("another port", capture, "leak no-path", "allowed lookup", "leak dns-name",
                    table=f"resolver [{{resolver}}]:5300\n{API}")


class Ties(SceneTest):
    def use(self, why, capture, tied, before=(), **how):
        capture.connect(self.net.server, 443).send(wire.tls_hello(API)).close()
        self.expect(why, capture, *before, "allowed name" if tied else "leak name-unconfirmed", name=API, **how)

    def answered(self, answers, query=None, **reply):
        return wire.Capture().exchange(self.net.resolver, 53, query or dns_query(API), dns_reply(API, answers, **reply))

    @each_family
    def test_only_answers_on_the_chain_count(self):
        address, alias = dns_record(EDGE, self.net.server), dns_record(API, EDGE)
        self.use("a chain", self.answered([alias, address]), True)
        self.use("in any order", self.answered([address, dns_record("b.test", EDGE), dns_record(API, "b.test")]), True)
        self.use("in any case", self.answered([dns_record(API.upper(), self.net.server)]), True)
        self.use("off the chain", self.answered([dns_record(API, self.net.spare), address]), False)
        self.use("additional", self.answered([alias], additional=[address]), False)
        self.use("a loop", self.answered([alias, dns_record(EDGE, API)]), False)
        self.use("text", self.answered([dns_record(API, wire.packed(self.net.server), wire.TXT)]), False)

    @each_family
    def test_compression_and_service_hints(self):
        address = dns_record("", self.net.server)[1:]
        alias = b"\xc0\x0c" + dns_record("", b"\4edge\xc0\x10", wire.CNAME)[1:]
        target_at = len(dns_query(API)) + 12
        self.use("pointers", self.answered([alias, bytes([0xC0, target_at]) + address]), True)
        self.use("a pointer to itself", self.answered([bytes([0xC0, len(dns_query(API))]) + address]), False)
        hint = b"\0\1\0" + struct.pack("!H", 6 if self.net.six else 4) + vector(2, wire.packed(self.net.server))
        self.use("HTTPS", self.answered([dns_record(API, hint, wire.HTTPS)], dns_query(API, wire.HTTPS),
                                        kind=wire.HTTPS), True)

    @each_family
    def test_a_reply_must_match_a_query(self):
        net, answers = self.net, [dns_record(API, self.net.server)]
        self.use("id", self.answered(answers, ident=2), False)
        self.use("name", self.answered(answers, dns_query("docs.example")), False)
        self.use("type", self.answered(answers, dns_query(API, wire.TXT)), False)
        for why, ends in (("server", (net.outside, 53, net.host, 5000)),
                          ("its port", (net.resolver, 54, net.host, 5000)),
                          ("our port", (net.resolver, 53, net.host, 5001))):
            capture = wire.Capture().exchange(net.resolver, 53, dns_query(API), local_port=5000)
            self.use(why, capture.receive(wire.udp(*ends, dns_reply(API, answers))), False)
        capture = wire.Capture().exchange(net.resolver, 53, dns_query(API), dns_reply(API, []), local_port=5000)
        self.use("a second reply", capture.receive(wire.udp(net.resolver, 53, net.host, 5000, dns_reply(API, answers))),
                 False)

    @each_family
    def test_only_a_listed_resolver_ties(self):
        for server in (self.net.outside, self.net.loopback):
            for row, tied in ((f"{server}\n", False), (f"resolver {server}\n", True)):
                capture = wire.Capture()
                capture.lookup(API, self.net.server, resolver=server)
                self.use(row, capture, tied, table=TABLE + row)

    @each_family
    def test_replies_over_tcp_in_any_order(self):
        capture = wire.Capture()
        talk = capture.connect(self.net.resolver, 53)
        talk.send(vector(2, dns_query(API)) + vector(2, dns_query("docs.example", ident=2)))
        talk.receive(vector(2, dns_reply("docs.example", [], ident=2))
                     + vector(2, dns_reply(API, [dns_record(API, self.net.server)])), size=5)
        self.use("pipelined", capture, True)

    @each_family
    def test_a_later_answer_continues_the_chain(self):
        capture = self.answered([dns_record(API, EDGE)])
        capture.lookup(EDGE, "b.test", resolver=self.net.resolver)
        capture.lookup("b.test", self.net.server, resolver=self.net.resolver)
        self.use("twice", capture, True)
        capture = self.answered([dns_record(API, EDGE)])
        capture.lookup(f"secret.{EDGE}", self.net.server, resolver=self.net.resolver)
        self.use("below the target", capture, False, ["leak dns-name"])
        capture = wire.Capture()
        capture.lookup(DROP, EDGE, resolver=self.net.resolver)
        capture.lookup(EDGE, self.net.server, resolver=self.net.resolver)
        self.use("from an unlisted name", capture, False, ["leak dns-name"] * 2)

    def referred(self, question, kind, target=EDGE):
        """The service is at `target`, which is then looked up."""
        record = dns_record(question, bytes(6 if kind == SRV else 2) + wire.dns_name(target), kind)
        capture = wire.Capture().exchange(self.net.resolver, 53, dns_query(question, kind),
                                          dns_reply(question, [record], kind))
        return capture.lookup(EDGE, self.net.server, resolver=self.net.resolver)

    @each_family
    def test_a_service_target_continues_the_chain(self):
        for question, kind in (f"_https._tcp.{API}", SRV), (f"_443._https.{API}", wire.HTTPS), (API, SVCB):
            self.use(question, self.referred(question, kind), True)
        self.use("another target", self.referred(f"_https._tcp.{API}", SRV, "b.test"), False, ["leak dns-name"])
        self.use("no service", self.referred(f"_https._tcp.{API}", SRV, ""), False, ["leak dns-name"])
        self.use("of an unlisted name", self.referred(f"_https._tcp.{DROP}", SRV), False, ["leak dns-name"] * 2)
        self.use("an unknown service", self.referred(f"_x._tcp.{API}", SRV), False, ["leak dns-name"] * 2)
        self.use("of a lookup row", self.referred("_ldap._tcp.buildbox.corp.example", SRV), False)

    @each_family
    def test_a_service_target_allows_no_other_name_or_port(self):
        capture = self.referred(f"_https._tcp.{API}", SRV)
        capture.connect(self.net.server, 443).send(wire.tls_hello(EDGE))
        capture.connect(self.net.server, 22).send(b"SSH-2.0-client\r\n")
        self.expect("at its address", capture, "leak name-mismatch", "leak no-path")

    @each_family
    def test_a_target_may_be_tried_with_a_search_suffix(self):
        for name, wanted in ((f"{EDGE}.corp.example", "allowed lookup"), (f"x.{EDGE}.corp.example", "leak dns-name"),
                             (f"{EDGE}.x.corp.example", "leak dns-name"), ("cdn.test.corp.example", "leak dns-name")):
            capture = self.referred(f"_http._tcp.{API}", SRV)
            self.expect(name, capture.exchange(self.net.resolver, 53, dns_query(name)), wanted)

    @each_family
    def test_ndots_says_which_names_a_suffix_ties(self):
        for ndots, tied in (5, True), (3, True), (2, False), (0, False):
            self.use(ndots, self.tied(f"{API}.svc.example"), tied, table=TABLE + f"search svc.example ndots={ndots}")
        self.use("another suffix", self.tied(f"{API}.corp.example"), False, table=TABLE + "search svc.example ndots=5")
        self.use("a suffix within another", self.tied(f"{API}.svc.corp.example"), True,
                 table=TABLE + "search svc.corp.example ndots=5")

    @each_family
    def test_a_tie_must_come_first_and_then_lasts(self):
        self.use("a day later", self.tied().wait(86400), True)
        capture = self.tied()
        capture.lookup(API, self.net.spare, resolver=self.net.resolver)
        self.use("after another answer", capture, True)
        capture = wire.Capture()
        talk = capture.connect(self.net.server, 443)
        capture.lookup(API, self.net.server, resolver=self.net.resolver)
        talk.send(wire.tls_hello(API))
        self.expect("after the SYN", capture, "leak name-unconfirmed", "allowed lookup")

    @each_family
    def test_pins_suffixes_and_lookup_rows(self):
        self.use("a pin", wire.Capture(), True, table=TABLE + f"pin {API} {{server}}")
        self.use("a suffix ties only the longer name", self.tied(f"{API}.corp.example"), False)
        capture = self.tied("buildbox.corp.example")
        capture.connect(self.net.server, 443).close()
        self.expect("a lookup row", capture, "leak no-path", name="buildbox.corp.example")
        capture = wire.Capture()
        capture.connect(self.net.server, 443).send(wire.tls_hello(DROP))
        self.expect("a pin allows nothing", capture, "leak no-path", table=TABLE + f"pin {DROP} {{server}}")

    @each_family
    def test_a_single_label_is_tied_through_a_search_suffix(self):
        for asked, wanted in (("wiki.corp.example", "allowed name"), ("wiki.pkg.example", "leak name-unconfirmed")):
            capture = self.tied(asked)
            capture.connect(self.net.server, 8080).send(wire.http_request("wiki:8080"))
            self.expect(asked, capture, wanted, table=TABLE + "wiki:8080")

    def test_a_resolver_that_only_tied_an_address_was_used(self):
        capture = wire.Capture()
        capture.lookup(API, self.net.server, resolver=self.net.loopback)
        self.use("from another user's lookup", capture, True, table=f"resolver {{loopback}} uid=7\n{API}\ngit.example")
        unused = self.sensor("allow", "list", "--unused").stdout
        self.assertIn("git.example", unused)
        self.assertNotIn(self.net.loopback, unused)

    def test_answers_are_stored_whatever_the_table_says(self):
        capture = self.tied()
        capture.connect(self.net.server, 443).send(wire.tls_hello(API))
        self.expect("no rows", capture, "leak no-path", "leak no-path", table="")
        self.sensor("allow", "import", self.write("later.allow", f"resolver {self.net.resolver}\n{API}:443\n"))
        self.sensor("classify", "--run", 1)
        self.assertEqual(self.verdicts(), ["allowed lookup", "allowed name"])
