/* flows.csv and flows.jsonl, written row by row. */
#ifndef TOOLS_REPORT_FLOW_FILES_H
#define TOOLS_REPORT_FLOW_FILES_H

#include "tools/report/bundle.h"

bundle_writer flow_files_csv, flow_files_jsonl;

#endif
