libsensor_a_SOURCES += \
	sensor/base/addr.c sensor/base/addr.h \
	sensor/base/buffer.c sensor/base/buffer.h \
	sensor/base/common.h \
	sensor/base/cursor.h \
	sensor/base/error.c sensor/base/error.h \
	sensor/base/hash.c sensor/base/hash.h \
	sensor/base/map.c sensor/base/map.h \
	sensor/base/memory.c sensor/base/memory.h \
	sensor/base/timestamp.c sensor/base/timestamp.h \
	sensor/facts.c sensor/facts.h \
	sensor/flow/canary.h \
	sensor/frame.h \
	sensor/pipeline.h \
	sensor/wire/link.c sensor/wire/link.h \
	sensor/wire/packet.c sensor/wire/packet.h \
	sensor/wire/proto.c sensor/wire/proto.h
