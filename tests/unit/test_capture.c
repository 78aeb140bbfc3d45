/* The capture readers and the pcapng writer, on bytes in memory. */
#include <stdlib.h>
#include <zlib.h>

#include "sensor/base/buffer.h"
#include "sensor/base/memory.h"
#include "sensor/base/timestamp.h"
#include "sensor/capture/file/capture.h"
#include "sensor/capture/file/pcapng_writer.h"
#include "tests/unit/unit.h"

#define ZERO "\0\0\0\0"
#define PCAP(magic, link) magic "\0\2\0\4" ZERO ZERO "\0\4\0\0" link
#define MICRO "\xa1\xb2\xc3\xd4"
#define ETHER "\0\0\0\1"
#define RECORD                                                                                     \
	"\0\0\0\7\0\0\x0b\xb8\0\0\0\6\0\0\0\6"                                                     \
	"EBCDEF"
#define SECTION "\n\r\r\n\0\0\0\x1c\x1a\x2b\x3c\x4d\0\1\0\0" ZERO ZERO "\0\0\0\x1c"
#define BLOCK(type, size, body) "\0\0\0" type "\0\0\0" size body "\0\0\0" size
#define INTERFACE BLOCK("\1", "\x14", "\0\1\0\0" ZERO)
#define INTERFACE_WITH(size, options) BLOCK("\1", size, "\0\1\0\0" ZERO options)
#define PACKET_BODY                                                                                \
	ZERO "\0\0\x0c\0\0\0\0\6\0\0\0\6"                                                          \
	     "EBCDEF\0\0"
#define PACKET BLOCK("\6", "\x28", ZERO PACKET_BODY)
#define PACKET_WITH(size, options) BLOCK("\6", size, ZERO PACKET_BODY options)
#define STATISTICS(dropped) BLOCK("\5", "\x24", ZERO ZERO ZERO "\0\5\0\x08" ZERO "\0\0\0" dropped)

static void
log_gap(void *context, const char *kind, uint64_t count, const char *detail)
{
	ck_assert_uint_eq(count, 1);
	ck_assert_ptr_nonnull(strstr(detail, "name: "));
	buffer_printf(context, "%s;", kind);
}

static void
log_dropped(void *context, uint64_t count, const char *detail)
{
	ck_assert_ptr_nonnull(strstr(detail, "name: "));
	buffer_printf(context, "dropped %llu;", (unsigned long long)count);
}

static void
log_record(struct buffer *log, const struct capture_record *record)
{
	static const char *const directions[] = {"", " in", " out"};
	const struct frame *frame = &record->frame;

	buffer_printf(log, "%lld %.*s/%u link %u%s", (long long)frame->time, (int)frame->captured,
	    (const char *)frame->data, frame->length, frame->link_type,
	    directions[frame->direction]);
	if (frame->interface != NULL)
		buffer_printf(log, " on %s", frame->interface);
	if (frame->sender != NULL)
		buffer_printf(log, " by %s %d", frame->sender->program, frame->sender->pid);
	buffer_add_text(log, ";");
}

/* All that reading the bytes gives, in order. The caller frees it. */
static char *
describe(struct cursor bytes)
{
	struct buffer log = {0};
	const struct source_sink listener = {
	    .context = &log, .gap = log_gap, .dropped = log_dropped};
	struct capture_record record;
	struct error err;
	struct capture *capture =
	    capture_open("name", (struct byte_origin){.fd = -1, .memory = bytes}, &listener, &err);
	int got = -1;

	while (capture != NULL && (got = capture_next(capture, &record, &err)) > 0)
		log_record(&log, &record);
	if (got < 0)
		buffer_printf(&log, "error %.22s", err.text);
	capture_close(capture);
	return buffer_text(&log);
}

static void
expect(const char *why, struct cursor bytes, const char *want)
{
	char *got = describe(bytes);

	ck_assert_msg(strcmp(got, want) == 0, "%s: got \"%s\"", why, got);
	free(got);
}

static const struct {
	const char *why;
	struct cursor bytes;
	const char *want;
} files[] = {
    {"big-endian pcap", WIRE(PCAP(MICRO, ETHER) RECORD), "7003000 EBCDEF/6 link 1;"},
    {"nanoseconds", WIRE(PCAP("\xa1\xb2\x3c\x4d", ETHER) RECORD), "7000003 EBCDEF/6 link 1;"},
    {"modified pcap", WIRE(PCAP("\xa1\xb2\xcd\x34", ETHER) ZERO ZERO ETHER ETHER ZERO ZERO "x"),
        "0 x/1 link 1;"},
    {"FCS bits", WIRE(PCAP(MICRO, "\x24\0\0\1") RECORD), "7003000 EB/2 link 1;"},
    {"FCS beyond the snap length", WIRE(PCAP(MICRO, "\x24\0\0\1") ZERO ZERO ETHER "\0\0\0\x40x"),
        "0 x/60 link 1;"},
    {"BSD's raw IP", WIRE(PCAP(MICRO, "\0\0\0\x0c") RECORD), "7003000 EBCDEF/6 link 101;"},
    {"OpenBSD's raw IP", WIRE(PCAP(MICRO, "\0\0\0\x0e") RECORD), "7003000 EBCDEF/6 link 101;"},
    {"OpenBSD's loop", WIRE(PCAP(MICRO, "\0\0\0\x0c") ZERO ZERO ETHER ETHER "\0"),
        "0 /1 link 108;"},
    {"length below captured", WIRE(PCAP(MICRO, ETHER) ZERO ZERO ETHER ZERO "x"), "0 x/1 link 1;"},
    {"joined with cat", WIRE(PCAP(MICRO, ETHER) PCAP(MICRO, "\0\0\0\x65") RECORD),
        "7003000 EBCDEF/6 link 101;"},
    {"zeros after a crash", WIRE(PCAP(MICRO, ETHER) RECORD ZERO ZERO ZERO ZERO),
        "7003000 EBCDEF/6 link 1;file-damaged;"},
    {"huge record", WIRE(PCAP(MICRO, ETHER) ZERO ZERO "\xff\xff\xff\xff" ETHER), "file-damaged;"},
    {"unknown link", WIRE(PCAP(MICRO, "\0\0\0\x7f")), "error name: link type 127 is"},
    {"empty", WIRE(""), "error name: it is empty, and"},
    {"text", WIRE("housekeeping\n"), "error name: not a pcap or pc"},
    {"zstd", WIRE("\x28\xb5\x2f\xfd"), "error name: it is packed wit"},

    {"pcapng", WIRE(SECTION INTERFACE PACKET), "3072 EBCDEF/6 link 1;"},
    {"name", WIRE(SECTION INTERFACE_WITH("\x1c", "\0\2\0\4e\33\xff\0") PACKET),
        "3072 EBCDEF/6 link 1 on e??;"},
    {"milliseconds", WIRE(SECTION INTERFACE_WITH("\x1c", "\0\x09\0\1\3\0\0\0") PACKET),
        "3072000 EBCDEF/6 link 1;"},
    {"binary resolution", WIRE(SECTION INTERFACE_WITH("\x1c", "\0\x09\0\1\x8b\0\0\0") PACKET),
        "1500000 EBCDEF/6 link 1;"},
    {"impossible resolution", WIRE(SECTION INTERFACE_WITH("\x1c", "\0\x09\0\1\x14\0\0\0") PACKET),
        "file-damaged;"},
    {"offset", WIRE(SECTION INTERFACE_WITH("\x20", "\0\x0e\0\x08" ZERO "\0\0\0\5") PACKET),
        "5003072 EBCDEF/6 link 1;"},
    {"time before 1970", WIRE(SECTION INTERFACE_WITH("\x20", "\0\x0e\0\x08\x80\0\0\0" ZERO) PACKET),
        "0 EBCDEF/6 link 1;"},
    {"time after 9999", WIRE(SECTION INTERFACE_WITH("\x20", "\0\x0e\0\x08\x7f\0\0\0" ZERO) PACKET),
        "253402300799999999 EBCDEF/6 link 1;"},
    {"FCS in bits", WIRE(SECTION INTERFACE_WITH("\x1c", "\0\x0d\0\1\x20\0\0\0") PACKET),
        "3072 EB/2 link 1;"},
    {"FCS in bytes", WIRE(SECTION INTERFACE_WITH("\x1c", "\0\x0d\0\1\4\0\0\0") PACKET),
        "3072 EB/2 link 1;"},
    {"flags with FCS", WIRE(SECTION INTERFACE PACKET_WITH("\x30", "\0\2\0\4\0\0\0\x82")),
        "3072 EB/2 link 1 out;"},
    {"option overrun", WIRE(SECTION INTERFACE PACKET_WITH("\x30", "\0\2\0\5\0\0\0\1")),
        "3072 EBCDEF/6 link 1;"},
    {"simple packet", WIRE(SECTION INTERFACE PACKET BLOCK("\3", "\x14", "\0\0\0\3xyz\0")),
        "3072 EBCDEF/6 link 1;3072 xyz/3 link 1;"},
    {"obsolete packet", WIRE(SECTION INTERFACE BLOCK("\2", "\x28", "\0\0\0\3" PACKET_BODY)),
        "dropped 3;3072 EBCDEF/6 link 1;"},
    {"drops counted once",
        WIRE(SECTION INTERFACE PACKET_WITH("\x34", "\0\4\0\x08" ZERO "\0\0\0\2") STATISTICS("\2")
                STATISTICS("\7")),
        "dropped 2;3072 EBCDEF/6 link 1;dropped 5;"},
    {"Apple's process",
        WIRE(SECTION INTERFACE "\x80\0\0\1\0\0\0\x18\0\0\0\x2a\0\2\0\4curl\0\0\0\x18" PACKET_WITH(
            "\x30", "\x80\1\0\4" ZERO)),
        "3072 EBCDEF/6 link 1 by curl 42;"},
    {"undescribed process", WIRE(SECTION INTERFACE PACKET_WITH("\x30", "\x80\1\0\4" ZERO)),
        "3072 EBCDEF/6 link 1;"},
    {"unknown block", WIRE(SECTION INTERFACE BLOCK("\x77", "\x10", "abcd") PACKET),
        "3072 EBCDEF/6 link 1;"},
    {"a section forgets interfaces", WIRE(SECTION INTERFACE SECTION PACKET), "file-damaged;"},
    {"lengths differ", WIRE(SECTION "\0\0\0\x77\0\0\0\x0c\0\0\0\x10"), "file-damaged;"},
    {"length too small", WIRE(SECTION "\0\0\0\6\0\0\0\x08" ZERO), "file-damaged;"},
    {"packet beyond its block",
        WIRE(SECTION INTERFACE BLOCK("\6", "\x20", ZERO ZERO ZERO ETHER ETHER)), "file-damaged;"},
    {"unknown link in use", WIRE(SECTION BLOCK("\1", "\x14", "\0\x7f\0\0" ZERO) PACKET),
        "error name: link type 127 is"},
    {"unknown link unused", WIRE(SECTION INTERFACE BLOCK("\1", "\x14", "\0\x7f\0\0" ZERO) PACKET),
        "3072 EBCDEF/6 link 1;"},
};

START_TEST(file_rows)
{
	expect(files[_i].why, files[_i].bytes, files[_i].want);
}
END_TEST

static const struct {
	struct cursor bytes;
	size_t record_ends[3];
} whole_files[] = {
    {WIRE(PCAP(MICRO, ETHER) RECORD RECORD), {24, 46, 68}},
    {WIRE(SECTION INTERFACE PACKET), {28, 48, 88}},
};

START_TEST(a_cut_inside_a_record_is_a_gap)
{
	const size_t *ends = whole_files[_i].record_ends;

	for (size_t size = 4; size <= whole_files[_i].bytes.left; size++) {
		char *got = describe(cur_make(whole_files[_i].bytes.at, size));
		bool whole = size == ends[0] || size == ends[1] || size == ends[2];

		ck_assert_msg((strstr(got, "file-cut") == NULL) == whole, "at %zu: %s", size, got);
		free(got);
	}
}
END_TEST

static void
add_gzip_member(struct buffer *out, struct cursor plain)
{
	uint8_t *input = mem_copy(plain.at, plain.left), packed[256];
	z_stream stream = {.next_in = input,
	    .avail_in = (uInt)plain.left,
	    .next_out = packed,
	    .avail_out = sizeof packed};

	ck_assert_int_eq(
	    deflateInit2(&stream, 6, Z_DEFLATED, 16 + MAX_WBITS, 8, Z_DEFAULT_STRATEGY), Z_OK);
	ck_assert_int_eq(deflate(&stream, Z_FINISH), Z_STREAM_END);
	buffer_add(out, packed, stream.total_out);
	deflateEnd(&stream);
	free(input);
}

START_TEST(gzip_is_whole_or_says_so)
{
	struct buffer packed = {0};
	size_t first_member;

	add_gzip_member(&packed, (struct cursor)WIRE(PCAP(MICRO, ETHER)));
	first_member = packed.size;
	add_gzip_member(&packed, (struct cursor)WIRE(RECORD));
	expect("two members", cur_make(packed.data, packed.size), "7003000 EBCDEF/6 link 1;");
	for (size_t size = 0; size < packed.size; size++) {
		char *got = describe(cur_make(packed.data, size));

		ck_assert_msg(
		    size == first_member || strstr(got, "file-cut") || strstr(got, "error"),
		    "at %zu: %s", size, got);
		free(got);
	}
	packed.data[packed.size - 5] ^= 1;
	expect("wrong checksum", cur_make(packed.data, packed.size),
	    "7003000 EBCDEF/6 link 1;file-damaged;");
	buffer_free(&packed);
}
END_TEST

START_TEST(written_frames_read_back_with_their_passage)
{
	const struct sender sender = {
	    .has_uid = true, .uid = 1000, .pid = 42, .program = "my agent"};
	struct frame frame = {.time = 1793448000 * SECOND + 1,
	    .data = (const uint8_t *)"abcde",
	    .captured = 5,
	    .length = 9,
	    .link_type = LINK_RAW,
	    .interface = "tun0"};
	struct byte_origin origin = {.fd = -1};
	struct capture_record record;
	struct capture *capture;
	struct error err;
	char *bytes = NULL;
	FILE *out = open_memstream(&bytes, &origin.memory.left);
	struct pcapng_writer *writer = pcapng_writer_new(out);

	pcapng_writer_add(writer, &frame, (enum passage)_i, NULL);
	frame.sender = &sender;
	frame.interface = NULL;
	pcapng_writer_add(writer, &frame, (enum passage)_i, "flow 7");
	pcapng_writer_free(writer);
	ck_assert_int_eq(fclose(out), 0);

	origin.memory.at = (const uint8_t *)bytes;
	capture = capture_open("name", origin, NULL, &err);
	ck_assert_int_eq(capture_next(capture, &record, &err), 1);
	ck_assert(record.marked && (int)record.passage == _i && record.frame.sender == NULL);
	ck_assert(record.frame.time == frame.time && record.frame.length == 9);
	ck_assert(
	    cur_equal(cur_make(record.frame.data, record.frame.captured), cur_make("abcde", 5)));
	ck_assert_pstr_eq(record.frame.interface, "tun0");
	ck_assert_int_eq(capture_next(capture, &record, &err), 1);
	ck_assert(record.marked && (int)record.passage == _i && record.frame.interface == NULL);
	ck_assert(record.frame.sender != NULL && record.frame.sender->uid == 1000 &&
	    record.frame.sender->pid == 42 &&
	    strcmp(record.frame.sender->program, "my agent") == 0);
	ck_assert_int_eq(capture_next(capture, &record, &err), 0);
	capture_close(capture);
	free(bytes);
}
END_TEST

SUITE(capture)
{
	ADD_ROWS(file_rows, files);
	ADD_ROWS(a_cut_inside_a_record_is_a_gap, whole_files);
	tcase_add_test(tests, gzip_is_whole_or_says_so);
	tcase_add_loop_test(
	    tests, written_frames_read_back_with_their_passage, 0, PASSAGE_UNKNOWN + 1);
}
