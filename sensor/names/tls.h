/* TLS records, followed until no further hello can come. */
#ifndef SENSOR_NAMES_TLS_H
#define SENSOR_NAMES_TLS_H

#include "sensor/names/hello.h"

/* Start one zeroed, with the hello's source, role and port set. */
struct tls {
	struct hello hello;
	struct buffer header, reply;
	uint64_t record_left;
	bool in_handshake; /* the rest of this record goes to `hello` */
	bool gave_up;      /* the client's records are no longer followed */
	enum { SERVER_SILENT, SERVER_RETRY, SERVER_ACCEPTED } server;
};

/* A search for the start of a hello among the bytes of another protocol. */
struct tls_search {
	uint64_t latest; /* the last bytes that were searched, the newest lowest */
	uint16_t left;   /* how many more may be */
};

bool tls_may_start_with(uint8_t first);
/* Consumes bytes up to the type of a hello, and returns whether it found one. */
bool tls_search_feed(struct tls_search *search, struct cursor *data);
/* Gives a new `tls` the start of the hello that the search consumed. */
void tls_begin_found(struct tls *tls, const struct tls_search *search, struct observer *obs);
bool tls_starts_server_hello(struct cursor reply);
enum step tls_client(struct tls *tls, struct cursor *data, struct observer *obs);
enum step tls_server(struct tls *tls, struct cursor *data, struct observer *obs);
bool tls_is_mid_record(const struct tls *tls);
/* How many of the client's next bytes do not matter. */
uint64_t tls_unwanted(const struct tls *tls);
/* Client bytes will never come. Returns whether the records can still be followed. */
bool tls_hole(struct tls *tls, uint64_t size, struct observer *obs);
void tls_finish(struct tls *tls, bool closed, struct observer *obs);
size_t tls_footprint(const struct tls *tls);
void tls_free(struct tls *tls);

#endif
