libsensor_a_SOURCES += sensor/tap/tap.h
