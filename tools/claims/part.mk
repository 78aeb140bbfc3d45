libtools_a_SOURCES += \
	tools/claims/account.c tools/claims/account.h \
	tools/claims/destination.c tools/claims/destination.h \
	tools/claims/import.c \
	tools/claims/parse.c tools/claims/parse.h \
	tools/claims/programs.c tools/claims/programs.h \
	tools/claims/claim_csv.c tools/claims/claim_csv.h \
	tools/claims/shell.c tools/claims/shell.h \
	tools/claims/transcript.c tools/claims/transcript.h
unit_tests += tests/unit/test_claims.c
script_tests += tests/replay/test_claims.py
