# Tests of the core: decoding, flows, names, verdicts, the store and the command line.
script_tests += tests/replay/test_brokers.py tests/replay/test_canaries.py \
	tests/replay/test_command_line.py tests/replay/test_floods.py tests/replay/test_flows.py \
	tests/replay/test_housekeeping.py tests/replay/test_lookups.py tests/replay/test_names.py \
	tests/replay/test_quic.py tests/replay/test_recorded.py tests/replay/test_rows.py \
	tests/replay/test_limits.py tests/replay/test_store.py
EXTRA_DIST += tests/support/quic.py tests/support/scenes.py tests/replay/recorded
unit_tests += tests/unit/samples.c tests/unit/samples.h tests/unit/test_addr.c \
	tests/unit/test_base.c tests/unit/test_canary.c tests/unit/test_cli.c \
	tests/unit/test_dialogue.c tests/unit/test_dns.c tests/unit/test_flow_table.c \
	tests/unit/test_fragments.c tests/unit/test_migrate.c tests/unit/test_packet.c \
	tests/unit/test_pipeline.c tests/unit/test_quic.c tests/unit/test_stream.c \
	tests/unit/test_upkeep.c tests/unit/test_verdict.c
