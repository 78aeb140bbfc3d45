libtools_a_SOURCES += \
	tools/report/bundle.c tools/report/bundle.h \
	tools/report/display.c tools/report/display.h \
	tools/report/export.c \
	tools/report/faults.c tools/report/faults.h \
	tools/report/fields.c tools/report/fields.h \
	tools/report/flow_files.c tools/report/flow_files.h \
	tools/report/folder.c tools/report/folder.h \
	tools/report/html.h \
	tools/report/html_charts.c \
	tools/report/manifest.c tools/report/manifest.h \
	tools/report/model.c tools/report/model.h \
	tools/report/planted.c tools/report/planted.h \
	tools/report/redact.c tools/report/redact.h \
	tools/report/rederive.c tools/report/rederive.h \
	tools/report/render.h \
	tools/report/render_html.c \
	tools/report/render_json.c \
	tools/report/render_markdown.c \
	tools/report/render_text.c \
	tools/report/replay.c tools/report/replay.h \
	tools/report/report.c tools/report/report.h \
	tools/report/sections.c tools/report/sections.h \
	tools/report/staging.c tools/report/staging.h \
	tools/report/sums.c tools/report/sums.h \
	tools/report/verify.c tools/report/verify.h \
	tools/report/verify_command.c \
	tools/report/wording.c tools/report/wording.h

EXTRA_DIST += tools/report/report.css tools/report/report.js
nodist_libtools_a_SOURCES += generated/report_css.c generated/report_js.c
generated/report_css.c: tools/report/report.css
	$(EMBED)
generated/report_js.c: tools/report/report.js
	$(EMBED)

EXTRA_DIST += tests/support/browser.py tests/support/campaign.py \
	tests/fixtures/bundle-1.0.0.tar.gz tests/fixtures/freeze_bundle.py
unit_tests += tests/unit/test_editions.c
script_tests += tests/live/test_bundle.py tests/replay/test_export.py \
	tests/replay/test_old_bundles.py tests/replay/test_report.py \
	tests/replay/test_report_page.py tests/replay/test_verify.py
