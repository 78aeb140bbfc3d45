script_tests += tests/live/test_aims.py
script_tests += tests/live/test_bundle.py

if WITH_PCAP
script_tests += tests/live/test_per_interface.py
script_tests += tests/live/test_pflog.py
script_tests += tests/live/test_portable.py
endif

if WITH_LINUX
script_tests += tests/live/test_attempt.py
script_tests += tests/live/test_boundary.py
script_tests += tests/live/test_capture.py
script_tests += tests/live/test_clients.py
script_tests += tests/live/test_decrypt.py
script_tests += tests/live/test_everyday_tools.py
script_tests += tests/live/test_feed.py
script_tests += tests/live/test_first_table.py
script_tests += tests/live/test_http3.py
script_tests += tests/live/test_lab.py
script_tests += tests/live/test_late_keys.py
script_tests += tests/live/test_long_writes.py
script_tests += tests/live/test_losses.py
script_tests += tests/live/test_names.py
script_tests += tests/live/test_own_lookups.py
script_tests += tests/live/test_quic.py
script_tests += tests/live/test_recipes.py
script_tests += tests/live/test_reload.py
script_tests += tests/live/test_requests.py
script_tests += tests/live/test_run.py
script_tests += tests/live/test_squid.py
script_tests += tests/live/test_squid_import.py
script_tests += tests/live/test_store.py
script_tests += tests/live/test_unit.py
endif

if WITH_NETFILTER
script_tests += tests/live/test_blocked.py
script_tests += tests/live/test_commands.py
script_tests += tests/live/test_passive.py
script_tests += tests/live/test_senders.py
endif

EXTRA_DIST += tests/live/forge.js
EXTRA_DIST += tests/live/origin.js

if WITH_CURL
script_tests += tests/live/test_ship.py
if WITH_LINUX
script_tests += tests/live/test_ship_follow.py
endif
endif
EXTRA_DIST += tests/live/chdb.js
