/* Where the parsers put what they find in one packet of a flow: names, traits and answers. */
#ifndef SENSOR_PROTO_OBSERVER_H
#define SENSOR_PROTO_OBSERVER_H

#include "sensor/facts/facts.h"
#include "sensor/secret/keys.h"

enum { FLOW_NAMES_MAX = 4096, NAME_SIZE_MAX = 255, NO_NAME = -1 };

enum reply {
	REPLY_PASSED,   /* anything that is none of the others, failures included */
	REPLY_OPENED,   /* the tunnel was granted */
	REPLY_DECLINED, /* a 3xx or 4xx that may well be the origin's */
	REPLY_REFUSED,
	REPLY_UNCERTAIN, /* a refusal that may not be the proxy's own, or may be a failure */
	REPLY_CHALLENGE, /* a refusal that asks for credentials */
	REPLY_UNCERTAIN_CHALLENGE,
};

static inline bool
reply_is_refusal(enum reply reply)
{
	return reply >= REPLY_REFUSED;
}

/* Follows a flow's requests in their order. Names are given by their index in the facts. */
struct request_watcher {
	void (*named)(void *context, int name);
	void (*asked)(void *context, int name, uint64_t frame);
	void (*replied)(void *context, int name, enum reply reply);
	/* The latest request was for a tunnel, which begins behind the bytes now being read. */
	void (*tunnel)(void *context);
	/* The client's stream, as it is read. */
	void (*bytes)(void *context, struct cursor bytes);
	void (*hole)(void *context, uint64_t size);
	/* Whether bytes that are late should be waited for. */
	bool (*wants_bytes)(void *context);
};

struct observer {
	struct flow_facts *facts;
	uint64_t frame;
	struct hits *hits; /* for sensor/secret/content.h; NULL unless the flow is searched */

	void *context;
	void (*answer)(
	    void *context, const char *question, const char *aliases, const struct addr *address);
	/* Each stated name, with dots and before its case is folded, and each decrypted hello. */
	void (*spelling)(void *context, struct cursor name);

	/* What this packet did. */
	size_t name_bytes;  /* the memory that its new names take */
	bool inspected;     /* a parser read some of its payload, or may yet */
	bool held;          /* it may have been put aside, or have let go of what was */
	bool refused;       /* it held a proxy's refusal */
	bool forgot;        /* an unanswered query or request was pushed out of its queue */
	bool awaits_keys;   /* it left bytes waiting for a key, so its parser must be resumed */
	bool request_grew;  /* a request was added, or gained what a verdict can depend on */
	bool unread;        /* see observer_unread */
	bool asked_proxy;   /* it held a request to a proxy */
	size_t query_bytes; /* those of the plain DNS queries that it completed */

	const struct request_watcher *watcher; /* NULL for most flows */
	void *watcher_context;

	struct keys *keys;  /* NULL in a run that has none */
	struct map *routes; /* with keys: to the connections that can move between flows */
	int64_t now;
	bool keep_keys;
	bool skips_unread; /* see pipeline_options */
	bool decrypted;    /* the bytes in hand were */
};

/* A hello that was read whole has no name to hide, but one that cannot be read may have any. */
static inline bool
traits_may_hide_a_name(uint32_t traits)
{
	return (traits & (TRAIT_NAMELESS | TRAIT_NO_SNI)) == TRAIT_NAMELESS;
}

static inline void
observer_trait(struct observer *obs, uint32_t traits)
{
	bool may_hide_a_name =
	    traits_may_hide_a_name(traits) || traits_may_hide_a_name(obs->facts->traits);

	obs->facts->traits |= traits;
	if (may_hide_a_name)
		obs->facts->traits &= ~(uint32_t)TRAIT_NO_SNI;
}

/* The flow has TLS or QUIC. */
void observer_encrypted(struct observer *obs);
/* A logged secret opened its first record. */
void observer_opened(struct observer *obs, const uint8_t random[CLIENT_RANDOM_SIZE],
    const struct secret *secret, bool of_client);
/* So many of the client's bytes, which may be 0, will stay unread. */
void observer_sealed(struct observer *obs, enum obstacle why, uint64_t size);
/* A parser could not follow what the client sent, which may have held a name or a canary. */
static inline void
observer_unread(struct observer *obs)
{
	observer_trait(obs, TRAIT_NAME_LOST);
	obs->unread = true;
}

/* Appends bytes of a name to `text` at `size`, folded and escaped; returns the new size. */
size_t name_append(char text[NAME_TEXT_SIZE], size_t size, struct cursor bytes, bool is_label);

/* Both return the name's index in the facts, where it may have been already, or NO_NAME. */
int observer_name(struct observer *obs, const char *text, enum name_source source,
    enum name_role role, uint16_t port);
/* For a host name or an address literal, as TLS, HTTP and SOCKS carry them. */
int observer_host(struct observer *obs, struct cursor host, enum name_source source,
    enum name_role role, uint16_t port);

/* A request named this name, and then got its reply. NO_NAME is ignored. */
void observer_asked(struct observer *obs, int name);
void observer_replied(struct observer *obs, int name, enum reply reply);

#endif
