/* Addresses and prefixes. The written forms are those of RFC 5952. */
#include "tests/unit/samples.h"

static const struct {
	const char *typed, *written; /* NULL if it must be refused */
} forms[] = {
    {"192.0.2.1", "192.0.2.1"},
    {"192.0.2.1/32", "192.0.2.1"},
    {"0.0.0.0/0", "0.0.0.0/0"},
    {"2001:0DB8:0:0:0:0:0:1", "2001:db8::1"},
    {"2001:db8:0:1:1:1:1:1", "2001:db8:0:1:1:1:1:1"},
    {"2001:0:0:1:0:0:0:1", "2001:0:0:1::1"},
    {"2001:db8:0:0:1:0:0:1", "2001:db8::1:0:0:1"},
    {"2001:db8::/32", "2001:db8::/32"},
    {"::", "::"},
    {"", NULL},
    {"192.0.2", NULL},
    {"192.0.2.256", NULL},
    {"010.1.1.1", NULL},
    {"198.51.100.7/24", NULL},
    {"192.0.2.0/33", NULL},
    {"192.0.2.0/", NULL},
    {"0.0.0.0/-0", NULL},
    {"2001:db8::/129", NULL},
    {"1::2::3", NULL},
};

START_TEST(prefixes_are_read_and_written)
{
	char text[PREFIX_TEXT_SIZE];
	struct prefix prefix;
	struct error err;
	int status = prefix_parse(forms[_i].typed, &prefix, &err);

	ck_assert_pstr_eq(status == 0 ? prefix_format(&prefix, text) : NULL, forms[_i].written);
}
END_TEST

static const struct {
	const char *prefix, *address;
	bool inside;
} members[] = {
    {"198.51.100.16/28", "198.51.100.31", true},
    {"198.51.100.16/28", "198.51.100.32", false},
    {"198.51.100.16/28", "198.51.100.15", false},
    {"0.0.0.0/0", "203.0.113.1", true},
    {"0.0.0.0/0", "::1", false},
    {"::/0", "192.0.2.1", false},
    {"2001:db8::2/127", "2001:db8::3", true},
    {"2001:db8::2/127", "2001:db8::4", false},
};

START_TEST(prefixes_hold_their_addresses)
{
	struct addr addr = sample_address(members[_i].address);
	struct prefix prefix;
	struct error err;

	ck_assert_int_eq(prefix_parse(members[_i].prefix, &prefix, &err), 0);
	ck_assert(prefix_contains(&prefix, &addr) == members[_i].inside);
}
END_TEST

static const struct {
	const char *address;
	bool loopback, multicast, link_scope;
} scopes[] = {
    {"127.9.9.9", true, false, false},
    {"::1", true, false, false},
    {"7f00::1", false, false, false},
    {"169.254.1.1", false, false, true},
    {"255.255.255.255", false, false, true},
    {"224.0.0.251", false, true, true},
    {"224.0.1.1", false, true, false},
    {"fe80::1", false, false, true},
    {"fec0::1", false, false, false},
    {"ff02::1", false, true, true},
    {"ff05::1:3", false, true, false},
};

START_TEST(addresses_have_their_scope)
{
	struct addr addr = sample_address(scopes[_i].address);

	ck_assert(addr_is_loopback(&addr) == scopes[_i].loopback);
	ck_assert(addr_is_multicast(&addr) == scopes[_i].multicast);
	ck_assert(addr_is_link_scope(&addr) == scopes[_i].link_scope);
}
END_TEST

SUITE(addr)
{
	ADD_ROWS(prefixes_are_read_and_written, forms);
	ADD_ROWS(prefixes_hold_their_addresses, members);
	ADD_ROWS(addresses_have_their_scope, scopes);
}
