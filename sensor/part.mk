libsensor_a_SOURCES += \
	sensor/base/addr.c sensor/base/addr.h \
	sensor/base/buffer.c sensor/base/buffer.h \
	sensor/base/common.h \
	sensor/base/cursor.h \
	sensor/base/error.c sensor/base/error.h \
	sensor/base/hash.c sensor/base/hash.h \
	sensor/base/map.c sensor/base/map.h \
	sensor/base/memory.c sensor/base/memory.h \
	sensor/base/thread.h \
	sensor/base/timestamp.c sensor/base/timestamp.h \
	sensor/facts.c sensor/facts.h \
	sensor/flow/abandoned.c sensor/flow/abandoned.h \
	sensor/flow/canary.c sensor/flow/canary.h \
	sensor/flow/evidence.c sensor/flow/evidence.h \
	sensor/flow/flow.c sensor/flow/flow.h \
	sensor/flow/flow_table.c sensor/flow/flow_table.h \
	sensor/flow/fragments.c sensor/flow/fragments.h \
	sensor/flow/hits.c sensor/flow/hits.h \
	sensor/flow/publisher.c sensor/flow/publisher.h \
	sensor/flow/ranges.c sensor/flow/ranges.h \
	sensor/flow/received.c sensor/flow/received.h \
	sensor/flow/run_facts.c sensor/flow/run_facts.h \
	sensor/flow/tcp.c sensor/flow/tcp.h \
	sensor/flow/udp.c sensor/flow/udp.h \
	sensor/flow/upkeep.c sensor/flow/upkeep.h \
	sensor/frame.h \
	sensor/names/dialogue.c sensor/names/dialogue.h \
	sensor/names/dns.c sensor/names/dns.h \
	sensor/names/gather.h \
	sensor/names/hello.c sensor/names/hello.h \
	sensor/names/http.c sensor/names/http.h \
	sensor/names/http_frame.c sensor/names/http_frame.h \
	sensor/names/observer.c sensor/names/observer.h \
	sensor/names/preamble.c sensor/names/preamble.h \
	sensor/names/quic.c sensor/names/quic.h \
	sensor/names/quic_keys.c sensor/names/quic_keys.h \
	sensor/names/socks.c sensor/names/socks.h \
	sensor/names/stream.c sensor/names/stream.h \
	sensor/names/tls.c sensor/names/tls.h \
	sensor/pipeline.c sensor/pipeline.h \
	sensor/wire/icmp.h \
	sensor/wire/link.c sensor/wire/link.h \
	sensor/wire/packet.c sensor/wire/packet.h \
	sensor/wire/plain.c sensor/wire/plain.h \
	sensor/wire/proto.c sensor/wire/proto.h
