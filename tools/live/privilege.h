/* What the sensor may do, and as whom a command runs. */
#ifndef TOOLS_LIVE_PRIVILEGE_H
#define TOOLS_LIVE_PRIVILEGE_H

#include <sys/types.h>

#include "sensor/base/error.h"

/* Zeroed, it stands for the user that the sensor runs as. */
struct account {
	bool differs;
	uid_t uid;
	gid_t gid;
};

/* If capture is not allowed, prints the lines that would allow it and returns false. */
bool privilege_check_capture(void);
/* Gives up for good every capability but those in `keep`, where bit N is capability N. */
int privilege_drop(uint64_t keep, struct error *err);

/* The same, keeping only what lets root read and write any file. */
int privilege_keep_file_access(struct error *err);

/* Looks up --user, a name or a number. With NULL, it is the user who typed sudo, if anyone did. */
int account_choose(const char *wanted, struct account *out, struct error *err);
/* For a command's process: takes on the account and its environment, and none of our privilege. */
int account_enter(const struct account *account, struct error *err);

#endif
