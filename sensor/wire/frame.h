/* One packet record, as a capture file or the kernel hands it over. Nothing in it is trusted. */
#ifndef SENSOR_WIRE_FRAME_H
#define SENSOR_WIRE_FRAME_H

#include "sensor/base/common.h"

/* LINKTYPE_ values, as capture files hold them. */
enum link_type {
	LINK_NULL = 0,
	LINK_ETHERNET = 1,
	LINK_PPP = 9,
	LINK_RAW = 101,
	LINK_LOOP = 108,
	LINK_SLL = 113,
	LINK_PFLOG = 117,
	LINK_PKTAP_DARWIN = 149,
	LINK_IPV4 = 228,
	LINK_IPV6 = 229,
	LINK_NFLOG = 239,
	LINK_PKTAP = 258,
	LINK_SLL2 = 276,
};

enum direction { DIRECTION_UNKNOWN, DIRECTION_IN, DIRECTION_OUT };

enum { INTERFACE_NAME_SIZE = 64, PROGRAM_NAME_SIZE = 24 };

enum sender_origin { ORIGIN_UNKNOWN, ORIGIN_COMMAND, ORIGIN_OTHER };

/* Who sent a flow. A zeroed sender is wholly unknown. */
struct sender {
	bool has_uid;
	enum sender_origin origin; /* `run`'s command, or not */
	uint32_t uid;
	int32_t pid;                     /* 0 if unknown */
	char program[PROGRAM_NAME_SIZE]; /* "" if unknown */
	int64_t since;                   /* when the process began; 0 if unknown */
};

/* The pointers need only last for the call that is given the frame. */
struct frame {
	int64_t time;
	const uint8_t *data;
	uint32_t captured; /* bytes at `data` */
	uint32_t length;   /* bytes that the frame had; at least `captured` */
	uint16_t link_type;
	enum direction direction;    /* as the container says: pcapng's flags */
	const char *interface;       /* NULL if the container names none */
	const struct sender *sender; /* NULL if the container names none */
};

#endif
