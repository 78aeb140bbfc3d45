"""Other tools' allowlists: the rows that each gives, and what is said where rows cannot follow it."""
import json
import textwrap

from tests.support.harness import SensorTest
from tests.support.wire import HOST, RESOLVER, SERVER, Capture, tls_hello

FORMS = "the forms that are read are .*Squid, harden-runner, gh-aw-firewall, Smokescreen and Cilium"


class ImportTest(SensorTest):
    def run_import(self, files, options, status):
        texts = [textwrap.dedent(file) if isinstance(file, str) else json.dumps(file)
                 for file in (files if isinstance(files, tuple) else [files])]
        names = [self.write(f"f{place}", text).name for place, text in enumerate(texts)]
        return self.sensor("allow", "import", *names, *options.split(), status=status).stderr

    def gives(self, files, rows, says="", options=""):
        """`files` is text, a JSON value or a tuple of them. `rows` has " | " between rows."""
        with self.subTest(files=files, options=options):
            said = self.run_import(files, options, 0)
            self.assertEqual(" | ".join(self.sensor("allow", "list", "--as-file").stdout.splitlines()), rows, said)
            self.assertIn(says, said)
            return said

    def refuses(self, files, says, options=""):
        with self.subTest(files=files, options=options):
            self.assertRegex(self.run_import(files, options, 2), says)


def sandbox(allowed, denied=(), **more):
    return {"sandbox": {"network": {"allowedDomains": allowed, "deniedDomains": denied, **more}}}


def fetch(verdict, *domains):
    return {"permissions": {verdict: [f"WebFetch(domain:{domain})" for domain in domains]}}


class ClaudeCode(ImportTest):
    def test_another_file_asks_first_or_denies_the_whole_tool(self):
        own = {**fetch("allow", "a.example", "*.b.example"), **sandbox(["c.example"])}
        self.gives((own, fetch("ask", "a.example", "c.example")), "tcp *.b.example | tcp c.example")
        self.gives((fetch("ask", "x.b.example"), own), "tcp a.example | tcp c.example", "'tcp *.b.example' is left out")
        for verdict in "ask", "deny":
            self.gives((own, {"permissions": {verdict: ["WebFetch"]}}), "tcp c.example")

    def test_comments_and_last_commas(self):
        self.gives('/* a */ // b\n{"$schema": "https://x.example/*,]", "network": {"allowedDomains": [\n'
                   '"a.example", // "b.example",\n /* "c.example",\n*/ "d.example", /* it\'s last */],},}',
                   "tcp a.example | tcp d.example")
        self.gives('[ // hosts\n"192.0.2.0/24",]', "tcp 192.0.2.0/24")
        self.refuses('{"allowedDomains": [,]}', "f0:1: not valid JSON")
        self.refuses('{"allowedDomains": []}\n/* open', "f0:2: not valid JSON")

    def test_a_port_denied_on_every_host(self):
        self.gives(sandbox(["a.example", "*.b.example", "192.0.2.1", "c.example:22"], ["*:22"]),
                   "tcp a.example:1-21,23-65535 | tcp *.b.example:1-21,23-65535 | tcp 192.0.2.1:1-21,23-65535")
        self.gives((sandbox(["a.example:22", "a.example:443"]), sandbox([], ["*:22"])), "tcp a.example:443")

    def test_entries_that_it_compares_as_text(self):
        for entry in "192.0.2.0/24", "https://b.example", "b.example/x", "b.example:80,443", "b.example:1-99", \
                     "b.example.", " b.example", "bücher.example":
            self.gives(sandbox(["a.example", entry]), "tcp a.example", f"'{entry}' is left out")
        self.gives(fetch("allow", "192.0.2.0/24"), "", "matches nothing")

    def test_a_wildcard_inside_a_label(self):
        self.gives(sandbox(["a.example", "api-*.b.example", "*:443"]), "tcp a.example", "'api-*.b.example' is left")
        self.gives({**sandbox(["api-1.b.example", "www.b.example", "*.b.example", "*.ab.example", "*.c.example"]),
                    **fetch("deny", "API-*.b.example")},
                   "tcp www.b.example | tcp *.ab.example | tcp *.c.example", "'tcp *.b.example' is left out")

    def test_managed_settings_drop_the_users(self):
        user = {**sandbox(["u.example"], ["x.example"]), **fetch("allow", "f.example")}
        managed = sandbox(["m.example", "x.example"], allowManagedDomainsOnly=True)
        for files in (user, managed), (managed, user):
            self.gives(files, "tcp m.example", "allowManagedDomainsOnly")
        self.gives((user, {"sandbox": {"network": {"allowManagedDomainsOnly": True}}}), "")
        self.gives((user, sandbox([], allowManagedDomainsOnly=False)), "tcp f.example | tcp u.example")
        self.gives((user, {"allowManagedPermissionRulesOnly": True}), "tcp u.example")

    def test_a_users_file_without_a_list(self):
        for user in ({"model": "m", "statusLine": {}}, {"sandbox": {"enabled": True}},
                     {"$schema": "https://json.schemastore.org/claude-code-settings.json"}):
            self.gives((user, sandbox(["a.example"])), "tcp a.example")
        self.gives(({"env": {"CLAUDE_CODE_USE_FOUNDRY": "1", "ANTHROPIC_FOUNDRY_RESOURCE": "r"}}, sandbox([])), "",
                   "missing: tcp r.services.ai.azure.com:443")

    def test_rules_on_requests(self):
        self.gives({"network": {"allowedDomains": ["a.example", "b.example", "x-up.example", "c.example"],
                                "denyRead": ["*-up.example"], "denyWrite": [{"path": "b.example/**/push"}],
                                "allowRead": ["c.example/docs"]}}, "tcp a.example", "denyWrite")

    def test_the_models_row(self):
        self.gives(sandbox([]), "", "probably missing: tcp api.anthropic.com:443 label=model")
        own = {**sandbox([]), "env": {"ANTHROPIC_BASE_URL": "https://me:hidden@llm.example:8443/v1?key=hidden"}}
        self.assertNotIn("hidden", self.gives(own, "", "probably missing: tcp llm.example:8443 label=model"))
        self.gives({**sandbox([]), "env": {"CLAUDE_CODE_USE_BEDROCK": "1", "AWS_REGION": "eu-west-1"}}, "",
                   "bedrock-runtime.eu-west-1.amazonaws.com:443")
        self.assertNotIn("missing", self.gives((own, "*.example:8443"), "*.example:8443"))
        self.assertNotIn("missing", self.gives({"network": {"allowedDomains": []}}, ""))


def profile(domains='"a.example" = "allow"', network="enabled = true", top='default_permissions = "p"'):
    return f'{top}\n[permissions.p.network]\n{network}\ndomains = {{{domains}}}\n'


class Codex(ImportTest):
    def test_the_network_is_off_by_default(self):
        self.gives(profile(), "a.example")
        self.gives(profile(network=""), "", "network.enabled is not true")
        self.gives('[network]\nenabled = false\nallowed_domains = ["a.example"]', "")
        self.gives('default_permissions = ":workspace"\n[features.network_proxy.domains]\n"a.example" = "allow"', "")

    def test_sandbox_mode_overrides_the_profile(self):
        chosen = 'default_permissions = "p"\n'
        for mode in "read-only", "workspace-write":
            self.gives(profile(top=f'{chosen}sandbox_mode = "{mode}"'), "", "sandbox_mode overrides")
        self.gives((profile(), 'sandbox_mode = "read-only"'), "")
        self.gives(profile(top=f'{chosen}profile = "ci"\nprofiles.ci.sandbox_mode = "read-only"'), "")
        self.gives(profile(top=f'{chosen}profiles.ci.sandbox_mode = "read-only"'), "a.example")
        self.gives(profile(top=f'{chosen}sandbox_mode = "danger-full-access"'), "a.example")
        self.gives(profile(top=f'{chosen}sandbox_mode = "workspace-write"\n'
                           'sandbox_workspace_write.network_access = true\n'
                           'features.network_proxy = {enabled = true, domains = {"b.example" = "allow"}}'), "b.example")

    def test_the_proxy_alone_gives_no_network(self):
        proxy = '[features.network_proxy]\nenabled = true\ndomains = {"a.example" = "allow"}\n'
        self.gives(proxy, "", "gives no network")
        self.gives(proxy + "[sandbox_workspace_write]\nnetwork_access = true", "a.example")

    def test_the_older_list_of_a_profile(self):
        older = 'default_permissions = "p"\n[permissions.p.network]\nenabled = true\nallowed_domains = ["o.example"]\n'
        proxy = "[features]\nnetwork_proxy = true\n"
        self.gives(older, "o.example", "needs a domains table")
        for files in older + proxy, (older, proxy), (proxy, older):
            self.gives(files, "", "ignores allowed_domains")
        self.gives(older + 'domains = {"a.example" = "allow"}', "a.example", "ignores allowed_domains")

    def test_patterns(self):
        self.gives(profile('"a.example" = "allow", "a.example:22" = "deny"'), "")
        self.gives(profile('"*.a.example:443" = "allow", "x.a.example:22" = "deny"'), "", "'x.a.example' within it")
        self.gives(profile('"a.example:443" = "allow"'), "a.example:443", "Codex allows every one")
        for entry in "192.0.2.0/24", "https://b.example", "api?.example", "api-*.example":
            self.gives(profile(f'"a.example" = "allow", "{entry}" = "allow"'), "a.example", f"'{entry}' is left out")
        self.gives(profile('"**.a.example" = "allow", "x1.example" = "allow", "x12.example" = "allow", '
                           '"x?.example" = "deny", "up-*.a.example" = "deny"'), "a.example | x12.example")

    def test_what_narrows_every_row(self):
        for setting in "enable_socks5_udp", "enable_socks5":
            self.gives(profile(network=f"enabled = true\n{setting} = false"), "tcp a.example")
        limited = 'enabled = true\nmode = "limited"'
        for text in limited, limited.replace("limited", "Limited"):
            self.gives(profile(network=text), "tcp a.example method=GET,HEAD,OPTIONS", "--keylog")
        self.gives(profile(network=limited, top='default_permissions = "c"\n'
                           'permissions.c = {extends = "p", network.mode = "full"}'), "a.example")

    def test_managed_domains_drop_the_users(self):
        managed = '[experimental_network]\nmanaged_allowed_domains_only = true\nallowed_domains = ["m.example"]\n'
        for files in (profile(), managed), (managed, profile()), profile() + managed:
            self.gives(files, "m.example", "managed_allowed_domains_only")
        self.gives((profile(), managed.replace("true", "false")), "a.example | m.example")

    def test_a_profile_that_only_extends_another(self):
        child = 'default_permissions = "c"\n[permissions.c]\nextends = "p"\n'
        self.gives(profile(top=child), "a.example")
        self.gives((child, profile(top="")), "a.example")
        self.gives(child, "", "the profile 'p' is not here")
        self.gives(child.replace('"p"', '":workspace"'), "", "allows nothing")
        self.gives(profile(network="", top='[permissions.c]\nextends = "p"\nnetwork.enabled = true'), "a.example")

    def test_choosing_a_profile(self):
        both = profile(top="") + '[permissions.q.network]\nenabled = true\ndomains."b.example" = "allow"'
        self.refuses(both, "--job: q, p")
        self.gives(both, "b.example", options="--job q")
        self.refuses(both, "'r' is none of the profiles", "--job r")

    def test_the_models_row(self):
        self.gives(profile(), "a.example", "probably missing: tcp api.openai.com:443")
        self.gives(profile(), "a.example", "ChatGPT login, that row is: tcp chatgpt.com:443")
        self.gives(profile(top='openai_base_url = "http://192.0.2.7:4000/v1"'), "a.example", "tcp 192.0.2.7:4000")
        self.gives(profile(top='model_provider = "m"\nmodel_providers.m.base_url = "https://m.example/v1"'),
                   "a.example", "missing: tcp m.example:443")


OK = "acl ok dstdomain a.example .b.example\n"
ALLOW = "http_access allow ok\nhttp_access deny all\n"
BOTH = "tcp a.example | tcp .b.example"


class Squid(ImportTest):
    """tests/live/test_squid_import.py compares these rules with Squid itself."""

    def test_internal_addresses_denied_first(self):
        for denial in ("acl lan dst 169.254.169.254 10.0.0.0/255.0.0.0 172.16.0.1-172.31.255.255 fc00::/7 ::1\n"
                       "http_access deny lan\n", "http_access deny to_localhost\nhttp_access deny to_linklocal\n",
                       "acl localnet dst 192.168.0.0/16\nhttp_access deny localnet\n"):
            self.gives(OK + denial + ALLOW, BOTH, "even if it resolves into")
        self.gives(OK + "http_access allow ok !to_localhost", BOTH, "even if it resolves into")
        self.gives("acl ok dst 127.0.0.5 192.0.2.1\nhttp_access deny to_localhost\n" + ALLOW, "tcp 192.0.2.1")
        self.refuses(OK + "acl lan dst 10.0.0.0/7\nhttp_access deny lan\n" + ALLOW, "'lan' denies addresses")

    def test_all_reserved_ranges_denied_first(self):
        text = OK + "acl no dst 10.0.0.0/8 192.0.2.0/24 198.51.100.0/24 %s\nhttp_access deny no\n" + ALLOW
        self.gives(text % "203.0.113.0/24 2001:db8::/32", BOTH, "even if it resolves into")
        for rest in "", "203.0.113.0/24 203.0.114.0/24":
            self.refuses(text % rest, "'no' denies addresses")

    def test_addresses_denied_by_a_pattern(self):
        text = OK + "acl ok dstdomain 192.0.2.1 db\nacl ip dstdom_regex %s\nhttp_access deny ip\n" + ALLOW
        for pattern in r"^[0-9]+\.[0-9]+\.[0-9]+\.[0-9]+$", r"-n ^([0-9]{1,3}\.){3}[0-9]{1,3}$ ^\[?[0-9a-fA-F:]+\]?$":
            self.gives(text % pattern, BOTH, "'tcp 192.0.2.1' is left out")
        for pattern in "^[0-9.]+", "[0-9]$", "^[0-9a-f.]+$", "^[^0-9]+$", "^[0-9].+$", "^[0-9]$|x$", "^[.-z]+$", "^":
            self.refuses(text % pattern, "'ip' is a condition")

    def test_purge_and_plain_http(self):
        self.gives(OK + "acl purge method PURGE\nhttp_access allow purge localhost\nhttp_access deny purge\n" + ALLOW,
                   BOTH)
        self.gives("acl ok dstdomain a.example\nacl http proto http\nacl web port 80\nacl tls port 443\n"
                   "http_access allow http web ok\nhttp_access allow CONNECT tls ok",
                   "tcp a.example:80 | tcp a.example:443", "for both")

    def test_what_is_assumed_has_a_note(self):
        self.gives(OK + "acl ci proxy_auth ci\nhttp_access allow ci ok", BOTH, "taken to match 'ci'")
        self.gives(OK, BOTH, "taken as allowed")
        self.gives(OK + "acl to_metadata dst 169.254.169.254\nacl private dst 10.0.0.0/8", BOTH, "'private' is left")

    def test_the_implied_last_rule(self):
        self.gives(OK + "http_access deny !ok", BOTH)
        self.gives(OK + "acl more dstdomain c.example\nacl tls port 443\nhttp_access deny !tls\n"
                   "http_access deny !ok !more", "tcp a.example:443 | tcp .b.example:443 | tcp c.example:443")
        self.gives(OK + "http_access deny ok", "", "allows all other hosts")
        self.gives(OK + "acl up url_regex up\nhttp_access deny up\nhttp_access deny !ok", "", "'up' on line 3")

    def test_values_that_match_nothing(self):
        for value in "192.0.2.0/24", "https://c.example", "c.example.", "api-*.example":
            self.gives(f"{OK}acl ok dstdomain {value}\n{ALLOW}", BOTH, f"'{value}' is left out")
        self.write("hosts", "a.example # ours\nb.example c.example\n")
        self.gives(f'acl ok dstdomain "hosts"\n{ALLOW}', "tcp a.example", "line 2 of ./hosts is left out")
        self.gives(f"acl ok dst 192.0.2.0/28 192.0.2.0/24\n{ALLOW}", "tcp 192.0.2.0/28", "Squid 5 ignores")

    def test_clients(self):
        start = "acl ok dstdomain a.example\nacl localnet src 10.1.0.2-10.1.0.4\n"
        for lines in "http_access allow localnet ok", "http_access deny !localnet\n" + ALLOW:
            self.gives(start + lines, "tcp a.example from=10.1.0.2/31 | tcp a.example from=10.1.0.4", "from=")
        self.gives(start + "http_access deny !localnet !localhost\n" + ALLOW, "tcp a.example", "taken to run Squid")
        self.gives(start + "http_access deny !localhost\nhttp_access allow localnet ok", "")

    def test_miss_access(self):
        start = OK + ALLOW + "acl a dstdomain a.example\nacl ssh port 22\n"
        self.gives(start + "miss_access deny a", "tcp .b.example", "miss_access")
        self.gives(start + "miss_access allow a", "tcp a.example")
        self.gives(start + "miss_access allow # nothing\nmiss_access deny all", "")
        self.gives(start + "miss_access allow all", BOTH)
        self.gives(start + "miss_access deny ssh !a", "tcp a.example | tcp .b.example:1-21,23-65535")
        self.gives(start + "if true\nmiss_access deny a\nendif", "tcp .b.example")


WORKFLOW = """
    jobs:
      build:  # the first
        steps:
          - with:
              allowed-endpoints: &usual >
                a.example:443
    # between jobs
      lint:
        steps: []
      "test":
        steps:
        - with:
            allowed-endpoints: b.example:80 c.example
      ship:
        steps:
          - with:
              allowed-endpoints: *usual
    """


class HardenRunner(ImportTest):
    def test_jobs(self):
        self.refuses(WORKFLOW, "--job: build, test, ship$")
        self.refuses(WORKFLOW, "'lint' is none of the jobs", "--job lint")
        self.gives(WORKFLOW, "tcp b.example:80 | tcp c.example:443", options="--job test")
        for job in "build", "ship":
            self.gives((WORKFLOW, "housekeeping"), "tcp a.example:443 | housekeeping", options=f"--job {job}")
        self.refuses("allowed-endpoints: a.example\nallowed-endpoints: b.example", "f0:2: a second list")
        self.refuses("a.example", "this has one", "--job test")

    def test_allow_says_how_to_choose(self):
        workflow = self.write("ci.yml", textwrap.dedent(WORKFLOW))
        capture = self.write("c.pcapng", Capture().lookup("a.example").pcapng())
        self.assertRegex(self.sensor("read", capture, "--allow", workflow, status=2).stderr,
                         "allow import --job NAME FILE.*leave out --allow.*: build, test, ship")

    def test_an_input_of_the_same_name_is_no_list(self):
        self.gives("on:\n  workflow_call:\n    inputs:\n      allowed-endpoints:\n        type: string\n"
                   "jobs:\n  build:\n    with:\n      allowed-endpoints: a.example\n", "tcp a.example:443")

    def test_line_breaks_that_yaml_keeps(self):
        for text, left in (("|\n  a.x\n  b.x\n", ""), ("|-\n  a.x b.x\n\nnext: 1", "ab"),
                           ("&l |\n  a.x b.x\n  c.x d.x", "ad"), ("|\n  a.x # why\n  b.x", "a"),
                           ("|\n  # ours\n  a.x b.x c.x\n  # end", "b"), (">\n  a.x\n  b.x\n\n  c.x\n  d.x\n\n", "ad"),
                           (">\n  a.x\n    b.x c.x\n  d.x", "b"),
                           (">\n  # ours\n  a.x\n  # more\n  b.x\n\n# end", "ab")):
            said = self.gives("allowed-endpoints: " + text, " | ".join(f"tcp {name}.x:443" for name in left))
            self.assertEqual("line break" in said, len(left) < text.count(".x"))

    def test_a_wildcard_has_only_its_first_port(self):
        self.gives("allowed-endpoints: '*.a.example:443 *.a.example:80 b.example:80 b.example'",
                   "tcp *.a.example:443 | tcp b.example:80 | tcp b.example:443", "'*.a.example:80' is left out")

    def test_a_listed_name_has_only_its_own_ports(self):
        self.gives("allowed-endpoints: '*.a.example x.a.example:80'", "tcp x.a.example:80", "'tcp *.a.example:443'")
        self.gives("allowed-endpoints: '*.a.example x.a.example:80 x.a.example'",
                   "tcp *.a.example:443 | tcp x.a.example:80 | tcp x.a.example:443")

    def test_entries_without_a_row(self):
        for entry in ".b.example:443", "b.example:80,443", "192.0.2.0/24:443", "https://b.example", "logs*.b.example":
            self.gives(f"allowed-endpoints: a.example {entry}", "tcp a.example:443", f"'{entry}' is left out")
        self.refuses("allowed-endpoints: ${{ env.HOSTS }}", "f0:1: only GitHub can fill in")


class GhAwFirewall(ImportTest):
    def test_settings(self):
        rows = "tcp .a.example:80,443 | tcp *.b.example:80,443 | tcp .c.example:443 | tcp .d.example:80"
        domains = ["a.example", "*.b.example", "https://c.example/", "http://d.example", "x-*.example", "192.0.2.1"]
        self.gives({"network": {"allowDomains": domains}}, rows, "'x-*.example' is left out")
        self.gives("network:\n  allowDomains:\n" + "".join(f"    - '{name}'\n" for name in domains), rows)

    def test_blocked_domains(self):
        self.gives({"network": {"allowDomains": ["a.example", "x.b.example", "c.example"],
                                "blockDomains": ["in.a.example", "https://b.example"]}},
                   "tcp a.example:80,443 | tcp .c.example:80,443", "'tcp *.a.example:80,443' is left out")

    def test_a_file_of_domains(self):
        text = "# ours\na.example, https://b.example # both\n\n"
        self.gives(text, "tcp .a.example:80,443 | tcp .b.example:443", options="--from gh-aw-firewall")
        self.gives(text + "api-*.example", "tcp a.example:80,443 | tcp b.example:443", "--from gh-aw-firewall")
        self.refuses("a.example:22\napi-*.example", "f0:2: .*a wildcard can stand only")
        self.refuses(text, "--from takes only", "--from squid")


SMOKESCREEN = """
    ---
    version: v1
    services:
      - &first
        name: agent
        action: enforce
        allowed_domains: [a.example, "*.b.example", "c.example:443", 10.0.0.1]
      - <<: *first
        name: twin
      - {name: loose, action: report}
    default: {action: enforce, allowed_domains: [d.example]}
    global_allow_list: [g.example, x.h.example]
    global_deny_list: [a.example, "*.h.example"]
    """


class Smokescreen(ImportTest):
    def test_services(self):
        self.refuses(SMOKESCREEN, "--job: agent, twin, loose, default")
        for service in "agent", "twin":
            self.gives(SMOKESCREEN, "tcp a.example | tcp *.b.example | tcp g.example", "'c.example:443' is left out",
                       f"--job {service}")
        self.gives(SMOKESCREEN, "tcp g.example", "lets other hosts pass", "--job loose")
        self.gives(SMOKESCREEN, "tcp d.example | tcp g.example", options="--job default")

    def test_one_list_needs_no_choice(self):
        rule = "{name: n, action: enforce, allowed_domains: [a.example]}"
        self.gives(f"services: [{rule}]\ndefault: {{action: enforce}}", "tcp a.example")
        self.gives(f"services: []\ndefault: {rule}", "tcp a.example")
        self.refuses(f"version: v2\nservices: [{rule}]", "only version v1")


def policy(spec, name="p", pods="{matchLabels: {app: agent}}"):
    return (f"---\napiVersion: cilium.io/v2\nkind: CiliumNetworkPolicy\nmetadata: {{name: {name}}}\n"
            f"spec:\n  endpointSelector: {pods}\n  {spec}\n")


def names(name, more=""):
    return f"egress: [{{toFQDNs: [{{matchName: {name}}}], {more}}}]"


TLS = "toPorts: [{ports: [{port: '443', protocol: TCP}]}]"


class Cilium(ImportTest):
    def test_an_ordinary_policy(self):
        self.gives("""
            apiVersion: "cilium.io/v2"
            kind: CiliumNetworkPolicy
            spec:
              egress:
              - toEndpoints:
                - matchLabels: {k8s-app: kube-dns}
                toPorts:
                - ports: [{port: "53", protocol: ANY}]
                  rules: {dns: [{matchPattern: "*"}]}
              - toFQDNs:
                - matchName: a.example
                - matchPattern: "*.b.example"
                - matchPattern: "**.c.example"
                toPorts:
                - ports:
                  - {port: "443", protocol: TCP}
                  - {port: 8000, endPort: 8100}
              - toFQDNs: [{matchPattern: d.example.}]
              - toCIDR: [192.0.2.7/24, "2001:db8::/32"]
                toPorts: [{ports: [{port: "0", protocol: UDP}]}]
            """, "tcp a.example:443 | tcp *.b.example:443 depth=1 | tcp *.c.example:443 | a.example:8000-8100 | "
                   "*.b.example:8000-8100 depth=1 | *.c.example:8000-8100 | d.example | "
                   "udp 192.0.2.0/24:1-65535 | udp [2001:db8::/32]:1-65535", "add a resolver row")

    def test_a_star_is_one_label(self):
        self.gives(("toFQDNs: [{matchPattern: '*.a.example'}]", f"resolver {RESOLVER}"),
                   f"*.a.example depth=1 | resolver {RESOLVER}")
        for name, status in ("x.a.example", 0), ("y.x.a.example", 1), ("a.example", 1):
            capture = Capture().lookup(name, SERVER)
            capture.connect(SERVER, 443).send(tls_hello(name)).close()
            self.sensor("read", self.write("c.pcap", capture.pcap()), "--local", HOST, status=status)
            self.assertEqual(self.value("SELECT verdict FROM flows WHERE remote_port = 443 ORDER BY id DESC LIMIT 1"),
                             "leak" if status else "allowed")

    def test_names_must_pass_the_dns_rules(self):
        hosts = policy("egress: [{toFQDNs: [{matchName: a.example}, {matchName: x.b.example}, "
                       "{matchPattern: '*.b.example'}, {matchPattern: '**.b.example'}]}]")
        a, x, child, below = "a.example", "x.b.example", "*.b.example depth=1", "*.b.example"
        dns = "egress: [{toPorts: [{ports: [{port: '53'}], rules: {dns: [%s]}}]}]"
        for rule, rows in (("matchPattern: '*'", [a, x, child, below]), ("matchName: A.example.", [a]),
                           ("matchPattern: '*.example'", [a]), ("matchPattern: '*.b.example'", [x, child]),
                           ("matchPattern: 'x*.b.example'", [x]), ("matchPattern: '**.b.example'", [x, child, below])):
            lookups = policy(dns % rule, "dns", "{}")
            self.gives(hosts + lookups, " | ".join(rows), "no DNS rule lets" if len(rows) < 4 else "")
            self.gives((hosts, lookups), " | ".join(rows))
        others = policy(dns % "matchName: a.example", "dns", "{matchLabels: {app: db}}")
        self.gives((hosts, others), " | ".join([a, x, child, below]), "needs a DNS rule")

    def test_pieces_and_lists(self):
        self.gives("- toFQDNs:\n  - matchName: a.example\n", "a.example")
        self.gives({"kind": "List", "items": [{"kind": "CiliumClusterwideNetworkPolicy", "specs": [
            {"egress": [{"toFQDNs": [{"matchName": "a.example"}]}]}]}]}, "a.example")
        self.gives("kind: Namespace\n" + policy(names("a.example")) + "---\n", "a.example")

    def test_what_narrows_a_rule(self):
        ports = "toPorts: [{ports: [{port: '443'}], %s}]"
        self.gives(policy(names("a.example", ports % "rules: {http: [{method: GET}]}")), "", "their requests")
        self.gives(policy(names("a.example", ports % "serverNames: [b.example]")), "", "serverNames")
        self.gives(policy(names("a.example", ports % "serverNames: [a.example]")), "a.example:443")
        self.gives(policy(names("a.example", "toPorts: [{ports: [{port: https}]}]")), "", "named port")
        self.gives(policy(names("a.example", "icmps: [{fields: [{type: 8}]}]")), "", "ICMP")
        self.gives(policy("egress: [{toCIDRSet: [{cidr: 192.0.2.0/24, except: [192.0.2.8/29]}]}]"), "", "within it")
        self.refuses(policy(names("a.example", "toPorts: 443")), "policy 'p': item 1 of egress: toPorts must be a list")

    def test_denials(self):
        allowed = policy(names("a.example", TLS))
        for denial, rows in (("toEntities: [world]", ""), (TLS, ""), ("toCIDR: [192.0.2.0/24]", ""),
                             (TLS.replace("TCP", "UDP"), "tcp a.example:443"),
                             ("toEntities: [host]", "tcp a.example:443"),
                             ("toCIDR: [169.254.169.254/32]", "tcp a.example:443")):
            denier = policy(f"egressDeny: [{{{denial}}}]", "q", "{}")
            self.gives(allowed + denier, rows)
            self.gives((allowed, denier), rows)

    def test_policies_for_different_pods(self):
        shared = policy(names("s.example"), "all", "{}") + policy(names("a.example"))
        self.gives(shared, "s.example | a.example")
        several = shared + policy(names("b.example"), "q", "{matchLabels: {app: db}}")
        self.refuses(several, "--job: all, p, q")
        self.gives(several, "s.example | b.example", options="--job q")
        self.gives(several, "s.example", options="--job all")


class OtherForms(ImportTest):
    def test_the_message_lists_the_forms(self):
        for text in ("apiVersion: networking.k8s.io/v1\nkind: NetworkPolicy\nspec:\n  egress: [{}]\n",
                     "services:\n  web:\n    image: x\n", {"rules": []}, [{"host": "a.example"}], "[tool]\nx = 1\n",
                     "[main]\nhosts: a.example\n", "<allow><host>a.example</host></allow>\n",
                     "*filter\n-A OUTPUT -d 192.0.2.1 -j ACCEPT\n", "table inet filter {\n}\n"):
            self.refuses(text, FORMS)

    def test_a_workflow_in_markdown_or_without_a_list(self):
        network = "network:\n  allowed:\n    - a.example\n"
        workflow = "on: push\npermissions:\n  contents: read\n"
        for head in network, workflow + network:
            self.refuses(f"---\n{head}---\n# Triage\n\nRead: then: label.\n", FORMS)
        for text in f"---\n{workflow}{network}---\n", workflow + "jobs:\n  build:\n    steps: []\n":
            self.refuses(text, FORMS)

    def test_a_list_that_is_also_yaml_stays_a_list(self):
        self.gives("Hosts:\n- a.example\n", "a.example")
        self.refuses("Hosts:\n- a.example\n- 192.0.2\n", "f0:3: ")

    def test_no_break_spaces(self):
        self.gives(policy(names("a.example")).replace(" ", "\xa0"), "a.example")
        self.gives("allowed-endpoints:\xa0a.example\xa0b.example", "tcp a.example:443 | tcp b.example:443")

    def test_yaml_is_bounded(self):
        self.refuses("kind: x\nspec: [a\n", r"f0:\d: not valid YAML")
        self.refuses("a: " + "[" * 5000, "deeper than 100")
        self.refuses("a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(70)), "limit")

    def test_notes_are_bounded(self):
        said = self.gives({"allowedDomains": [f"x{n}-*.example" for n in range(50)]}, "", "30 more such notes")
        self.assertEqual(said.count("is left out"), 20)
