"""Queries to a resolver, and which of its answers tie an address to a name."""
import struct

from tests.support import wire
from tests.support.scenes import API, DROP, TABLE, SceneTest, each_family, reverse_name
from tests.support.wire import dns_query, dns_record, dns_reply, vector

NS, DS, DNSKEY = 2, 43, 48
EDGE = "edge.cdn.test"


def opt(*options):
    listed = b"".join(struct.pack("!H", code) + vector(2, value) for code, value in options)
    return b"\0" + struct.pack("!HHI", wire.OPT, 1232, 0x8000) + vector(2, listed)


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
    def test_ordinary_options(self):
        lists = [[], [(10, b"c" * 8)], [(10, b"c" * 24)], [(8, b"\0\1\x18\0\xc0\0\2")], [(8, b"\0\1\0\0")], [(11, b"")],
                 [(5, b"\x08\x0d"), (6, b"\1\2"), (7, b"\1")], [(10, b"c" * 8), (12, bytes(400))]]
        self.ask("EDNS", [dns_query(API, additional=[opt(*options)]) for options in lists], "allowed lookup")

    @each_family
    def test_bytes_that_a_query_does_not_need(self):
        lists = [[(65001, b"secret")], [(12, b"\0\0secret")], [(10, b"c" * 41)], [(10, b"c" * 8)] * 2,
                 [(8, b"\0\1\x08\0secret")], [(11, b"secret")], [(5, b"s" * 200)]]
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
