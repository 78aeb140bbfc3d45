#include "sensor/capture/file/capture.h"

#include <inttypes.h>
#include <stdlib.h>

#include "sensor/base/memory.h"
#include "sensor/capture/file/format.h"
#include "sensor/capture/file/pcapng.h"

enum { MAGIC_SIZE = 4 };

/* Packed files that people bring by mistake. */
static const struct {
	uint32_t magic;
	const char *format, *unpacker;
} packings[] = {
    {0x28b52ffd, "zstd", "zstdcat"},
    {0xfd377a58, "xz", "xzcat"},
    {0x425a6839, "bzip2", "bzcat"},
    {0x04224d18, "lz4", "lz4cat"},
    {0x504b0304, "zip", "unzip -p"},
};

bool
capture_begins(struct cursor bytes)
{
	uint32_t magic;

	return cur_u32(&bytes, &magic) && (magic == PCAPNG_SECTION || pcap_file_has_magic(magic));
}

static int
check_magic(const char *name, struct cursor start, uint32_t *magic, struct error *err)
{
	struct cursor rest = start;

	*magic = 0;
	if (start.left == 0)
		return error_set(err, "%s: it is empty, and not a pcap or pcapng capture", name);
	if (cur_u32(&rest, magic) && capture_begins(start))
		return 0;
	for (size_t i = 0; i < COUNT_OF(packings); i++)
		if (packings[i].magic == *magic)
			return error_set(err,
			    "%s: it is packed with %s; unpack the capture first: "
			    "%s FILE | egress-sensor read -",
			    name, packings[i].format, packings[i].unpacker);
	return error_set(err, "%s: not a pcap or pcapng capture; tcpdump -w FILE writes one", name);
}

int
capture_check_start(const char *name, struct cursor start, struct error *err)
{
	uint32_t magic;

	return byte_supply_is_gzip(start) ? 0 : check_magic(name, start, &magic, err);
}

static int
read_failure(const struct capture *capture, struct error *err)
{
	return error_set(
	    err, "%s: reading: %s", capture->name, strerror(capture->input.supply.error_number));
}

static int
read_magic(struct capture *capture, uint32_t *magic, struct error *err)
{
	struct byte_stream *input = &capture->input;

	if (byte_stream_fill(input, MAGIC_SIZE) || input->supply.state == BYTES_ENDED)
		return check_magic(capture->name, input->ready, magic, err);
	if (input->supply.state == BYTES_FAILED)
		return read_failure(capture, err);
	return error_set(
	    err, "%s: the gzip data is cut or corrupt before any capture begins", capture->name);
}

struct capture *
capture_open(const char *name, struct byte_origin origin, const struct source_sink *listener,
    struct error *err)
{
	struct capture *capture = mem_zeroed(1, sizeof *capture);
	uint32_t magic = 0;

	capture->name = name;
	capture->listener = listener;
	byte_stream_open(&capture->input, origin);
	if (read_magic(capture, &magic, err) < 0) {
		capture_close(capture);
		return NULL;
	}
	if (magic == PCAPNG_SECTION)
		capture->pcapng = pcapng_new();
	return capture;
}

static void
report_gap(const struct capture *capture, const char *kind, uint64_t position, const char *cause)
{
	char *detail;

	if (capture->listener == NULL)
		return;
	detail = mem_printf("%s: nothing was read from byte %" PRIu64 "%s on: %s", capture->name,
	    position, capture->input.supply.gunzip != NULL ? " (unpacked)" : "", cause);
	capture->listener->gap(capture->listener->context, kind, 1, detail);
	free(detail);
}

/* `position` is where the record began that could not be read. */
static int
finish(struct capture *capture, enum step step, uint64_t position, struct error *err)
{
	const struct byte_stream *input = &capture->input;

	capture->ended = true;
	if (step == STEP_UNKNOWN_LINK || (capture->unknown_link != 0 && !capture->has_frames))
		return error_set(err,
		    "%s: link type %u is not supported; capture on an Ethernet or IP interface, "
		    "or on Linux with tcpdump -i any",
		    capture->name, capture->unknown_link);
	if (step == STEP_DAMAGED)
		report_gap(capture, "file-damaged", position, capture->damage);
	else if (input->supply.state == BYTES_FAILED)
		return read_failure(capture, err);
	else if (input->supply.state == BYTES_GZIP_CUT)
		report_gap(capture, "file-cut", position, "the gzip data is cut short");
	else if (input->supply.state == BYTES_GZIP_CORRUPT)
		report_gap(capture, "file-damaged", position, "the gzip data is corrupt");
	else if (input->supply.state == BYTES_GZIP_LIMIT)
		report_gap(capture, "gzip-limit", position,
		    "it unpacks to over 1 GiB and 200 times its size; if that is right, gunzip it "
		    "first");
	else if (position < input->supply.produced)
		report_gap(capture, "file-cut", position, "the file ends inside a record");
	return 0;
}

static enum step
take_step(struct capture *capture, struct capture_record *out)
{
	*out = (struct capture_record){0};
	return capture->pcapng != NULL ? pcapng_step(capture, out) : pcap_file_step(capture, out);
}

int
capture_next(struct capture *capture, struct capture_record *out, struct error *err)
{
	while (!capture->ended) {
		uint64_t position = byte_stream_position(&capture->input);
		enum step step = take_step(capture, out);

		if (step == STEP_FRAME) {
			capture->has_frames = true;
			return 1;
		}
		if (step != STEP_OTHER)
			return finish(capture, step, position, err);
	}
	return 0;
}

int
capture_take(
    struct capture *capture, struct cursor *bytes, struct capture_record *out, struct error *err)
{
	enum step step = STEP_OTHER;

	capture->input.supply.state = BYTES_ENDED;
	while (step == STEP_OTHER) {
		capture->input.ready = *bytes;
		if ((step = take_step(capture, out)) == STEP_SHORT)
			return 0;
		*bytes = capture->input.ready;
	}
	if (step == STEP_FRAME)
		return 1;
	return error_set(err, "%s: %s", capture->name,
	    step == STEP_DAMAGED ? capture->damage : "its link type is not supported");
}

void
capture_close(struct capture *capture)
{
	if (capture == NULL)
		return;
	byte_stream_close(&capture->input);
	pcapng_free(capture->pcapng);
	free(capture);
}

bool
format_check_link(struct capture *capture, uint16_t link_type)
{
	capture->has_wire_interface |= link_type != LINK_PFLOG;
	if (link_type == LINK_BSD_RAW || link_type == LINK_OPENBSD_RAW ||
	    packet_link_supported(link_type))
		return true;
	capture->unknown_link = link_type;
	return false;
}

void
format_report_drops(const struct capture *capture, uint64_t count)
{
	char *detail;

	if (capture->listener == NULL || count == 0)
		return;
	detail = mem_printf("%s: frames were dropped when it was captured", capture->name);
	capture->listener->dropped(capture->listener->context, count, detail);
	free(detail);
}
