sources += sensor/capture/source.c sensor/capture/source.h
sources += sensor/capture/file/byte_stream.c sensor/capture/file/byte_stream.h
sources += sensor/capture/file/byte_supply.c sensor/capture/file/byte_supply.h
sources += sensor/capture/file/capture.c sensor/capture/file/capture.h
sources += sensor/capture/file/capture_set.c sensor/capture/file/capture_set.h
sources += sensor/capture/file/census.c sensor/capture/file/census.h
sources += sensor/capture/file/file_source.c
sources += sensor/capture/file/format.h
sources += sensor/capture/file/interleave.c sensor/capture/file/interleave.h
sources += sensor/capture/file/mark.c sensor/capture/file/mark.h
sources += sensor/capture/file/pcap_file.c
sources += sensor/capture/file/pcapng.c sensor/capture/file/pcapng.h
sources += sensor/capture/file/pcapng_writer.c sensor/capture/file/pcapng_writer.h
sources += sensor/capture/file/pf_passes.c sensor/capture/file/pf_passes.h
sources += sensor/capture/file/placement.c sensor/capture/file/placement.h
sources += sensor/capture/file/placer.c sensor/capture/file/placer.h
sources += sensor/capture/file/printable.h
sources += sensor/capture/file/read_ahead.c sensor/capture/file/read_ahead.h
sources += sensor/capture/file/secrets_ahead.c sensor/capture/file/secrets_ahead.h
sources += sensor/capture/file/stations.c sensor/capture/file/stations.h
sources += sensor/capture/live/bypass.c sensor/capture/live/bypass.h
sources += sensor/capture/live/clock.c sensor/capture/live/clock.h
sources += sensor/capture/live/coverage.c sensor/capture/live/coverage.h
sources += sensor/capture/live/monitor.c sensor/capture/live/monitor.h
sources += sensor/capture/live/solicited.c sensor/capture/live/solicited.h
sources += sensor/capture/pflog/log_input.h sensor/capture/pflog/log_pipe.c
sources += sensor/capture/pflog/pflog.c sensor/capture/pflog/pflog.h

if WITH_PCAP
sources += sensor/capture/pflog/log_interface.c
sources += sensor/capture/portable/handle.c sensor/capture/portable/handle.h
sources += sensor/capture/portable/portable_source.c
sources += sensor/capture/portable/reader.c sensor/capture/portable/reader.h
endif

if WITH_LINUX
sources += sensor/capture/linux/counters.c sensor/capture/linux/counters.h
sources += sensor/capture/linux/packet_ring.c sensor/capture/linux/packet_ring.h
sources += sensor/capture/linux/ring_source.c
endif
