libsensor_a_SOURCES += \
	sensor/file/capture.c sensor/file/capture.h \
	sensor/file/capture_set.c sensor/file/capture_set.h \
	sensor/file/census.c sensor/file/census.h \
	sensor/file/format.h \
	sensor/file/interleave.c sensor/file/interleave.h \
	sensor/file/mark.c sensor/file/mark.h \
	sensor/file/pcap_file.c \
	sensor/file/pcapng.c sensor/file/pcapng.h \
	sensor/file/pcapng_writer.c sensor/file/pcapng_writer.h \
	sensor/file/placement.c sensor/file/placement.h \
	sensor/file/placer.c sensor/file/placer.h \
	sensor/file/printable.h \
	sensor/file/read_ahead.c sensor/file/read_ahead.h \
	sensor/file/source.c sensor/file/source.h \
	sensor/file/stations.c sensor/file/stations.h

unit_tests += tests/unit/test_capture.c tests/unit/test_placement.c
