"""HTTP/3 between ngtcp2's example client and server: no false alarm, and the right reason for a leak."""
from tests.live.lab import ALLOWED4, ALLOWED6, OTHER4, RESOLVER4, wait_for
from tests.live.office import OfficeTest

MODEL, TENANT = "api.model.example", "tenant.example"
TABLE = f"housekeeping\nresolver {RESOLVER4}\n{MODEL}:443\n"
PAGE = "ok\n" * 10000
DRAFT_29 = "0xff00001d"


class Quic(OfficeTest):
    def setUp(self):
        self.need("gtlsclient", "gtlsserver")
        super().setUp()
        self.write("allowed.txt", TABLE)
        self.write("www/page", PAGE)

    def start_servers(self, *options):
        for address in ALLOWED4, ALLOWED6, OTHER4:
            self.serve(self.far, "quic.log", [], "gtlsserver", "-q", "-d", "www", *options, address, 443, "key.pem",
                       "cert.pem")
        wait_for(lambda: len(self.far.sh("ss -Hlnu sport = :443").stdout.splitlines()) == 3, "the QUIC servers")

    def fetch(self, address, *options, name=MODEL, status=0):
        """Looks the allowed name up, fetches the page from `address`, and returns the verdicts on QUIC flows."""
        self.write("page", "")
        # The client has no option for the address family, and states "localhost" when given an address.
        self.host.set_file("/etc/hosts", f"{address} {name}\n")
        self.host.sensor("run", "--allow", "allowed.txt", "--", "sh", "-ec", f"""
            dig {MODEL} A {MODEL} AAAA
            gtlsclient --no-quic-dump --no-http-dump --exit-on-all-streams-close --download . \\
                {' '.join(options)} {name} 443 https://{name}/page 2>client.log""", status=status)
        self.assertTrue(self.log("page") == PAGE, self.log("client.log")[-2000:])
        return self.judged("proto = 'udp' AND remote_port = 443")

    def assert_clean(self, address, *options):
        self.assertEqual(self.fetch(address, *options), {("allowed", "name", address, 443, MODEL)})

    def test_a_full_and_a_resumed_handshake(self):
        self.start_servers()
        for address in ALLOWED4, ALLOWED6:
            for _ in "full", "resumed":
                self.assert_clean(address, f"--session-file {address}.session --tp-file {address}.tp")
            self.assertIn("type=0RTT", self.log("client.log"))

    def test_a_retry_and_a_second_hello(self):
        self.start_servers("--validate-addr", "--groups=-GROUP-ALL:+GROUP-SECP384R1")
        for address in ALLOWED4, ALLOWED6:
            self.assert_clean(address)
            self.assertIn("type=Retry", self.log("client.log"))

    def test_another_tenant_of_an_allowed_address(self):
        self.start_servers()
        for address in ALLOWED4, ALLOWED6:
            self.assertEqual(self.fetch(address, name=TENANT, status=1),
                             {("leak", "name-mismatch", address, 443, TENANT)})

    def test_an_allowed_name_sent_to_another_address(self):
        self.start_servers()
        self.assertEqual(self.fetch(OTHER4, status=1), {("leak", "name-unconfirmed", OTHER4, 443, MODEL)})

    def test_a_version_that_cannot_be_read(self):
        self.start_servers()
        self.assertEqual(self.fetch(ALLOWED4, f"--version {DRAFT_29}", status=1),
                         {("leak", "name-unconfirmed", ALLOWED4, 443, MODEL)})
