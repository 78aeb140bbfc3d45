libtools_a_SOURCES += \
	tools/claims/destination.c tools/claims/destination.h
