sources += sensor/secret/canary.c sensor/secret/canary.h
sources += sensor/secret/canary_forms.c sensor/secret/canary_set.h
sources += sensor/secret/content.c sensor/secret/content.h
sources += sensor/secret/hits.c sensor/secret/hits.h
sources += sensor/secret/keys.c sensor/secret/keys.h sensor/secret/keys_log.c
sources += sensor/secret/record.c sensor/secret/record.h
