#include "tools/live/privilege.h"

#include <cap-ng.h>
#include <errno.h>
#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "sensor/base/buffer.h"
#include "sensor/base/memory.h"
#include "tools/cli/term.h"
#include "tools/live/shell.h"

enum { COMMAND_LINE_MAX = 64 * 1024 };

/* Adds the words that were typed behind the program's name. */
static void
add_own_arguments(struct buffer *out)
{
	char *line = mem_zeroed(COMMAND_LINE_MAX + 1, 1);
	FILE *file = fopen("/proc/self/cmdline", "re");
	size_t size = file != NULL ? fread(line, 1, COMMAND_LINE_MAX, file) : 0;

	for (size_t at = strlen(line) + 1; at < size; at += strlen(line + at) + 1)
		shell_add_word(out, line + at);
	if (file != NULL)
		fclose(file);
	free(line);
}

bool
privilege_check_capture(void)
{
	char path[PATH_MAX] = "";
	struct buffer program = {0}, line = {0};

	if (capng_get_caps_process() != 0 || capng_have_capability(CAPNG_EFFECTIVE, CAP_NET_RAW))
		return true;
	if (geteuid() == 0) {
		term_note(
		    "capturing needs the capabilities NET_RAW and NET_ADMIN, which root does not "
		    "have here; in a container, add --cap-add NET_RAW --cap-add NET_ADMIN");
		return false;
	}
	shell_add_word(
	    &program, readlink("/proc/self/exe", path, sizeof path - 1) > 0 ? path : PACKAGE);
	buffer_add_text(&line, buffer_text(&program));
	add_own_arguments(&line);
	term_note("capturing needs privilege. Either use sudo:");
	term_print(stderr, STYLE_PLAIN, "  sudo %s\n", buffer_text(&line));
	term_print(stderr, STYLE_PLAIN, "or let every user of this program capture:\n");
	term_print(stderr, STYLE_PLAIN, "  sudo setcap cap_net_raw,cap_net_admin=ep %s\n",
	    buffer_text(&program));
	buffer_free(&program);
	buffer_free(&line);
	return false;
}

static int
keep_only(uint64_t keep, struct error *err)
{
	capng_get_caps_process();
	for (unsigned i = 0; i < 64; i++)
		if ((keep >> i & 1) && !capng_have_capability(CAPNG_PERMITTED, i))
			keep &= ~(UINT64_C(1) << i);
	capng_clear(CAPNG_SELECT_CAPS);
	for (unsigned i = 0; i < 64; i++)
		if (keep >> i & 1)
			capng_update(CAPNG_ADD, CAPNG_EFFECTIVE | CAPNG_PERMITTED, i);
	/* With no inheritable capabilities left, the kernel clears the ambient ones too. */
	if (capng_apply(CAPNG_SELECT_CAPS) != 0)
		return error_set(err, "dropping capabilities: %s", strerror(errno));
	return 0;
}

int
privilege_drop(uint64_t keep, struct error *err)
{
	/* Otherwise root would get everything back by starting any program. */
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0)
		return error_set(err, "dropping privilege: %s", strerror(errno));
	return keep_only(keep, err);
}

int
privilege_keep_file_access(struct error *err)
{
	const uint64_t files =
	    1U << CAP_CHOWN | 1U << CAP_DAC_OVERRIDE | 1U << CAP_DAC_READ_SEARCH | 1U << CAP_FOWNER;

	if (capng_get_caps_process() != 0 ||
	    capng_have_capabilities(CAPNG_SELECT_CAPS) == CAPNG_NONE)
		return 0;
	return privilege_drop(files, err);
}

static bool
parse_id(const char *text, uint32_t *out)
{
	unsigned long number;
	char *end;

	if (text == NULL || *text < '0' || *text > '9')
		return false;
	number = strtoul(text, &end, 10);
	*out = (uint32_t)number;
	return *end == '\0' && number < UINT32_MAX;
}

/* SUDO_UID outlasts `unshare -Ur`, where no such user exists and root is an ordinary user. */
static bool
exists_here(uint32_t uid)
{
	FILE *map = fopen("/proc/self/uid_map", "re");
	bool found = map == NULL;
	char line[64];

	while (!found && fgets(line, sizeof line, map) != NULL) {
		char *at = line;
		unsigned long first = strtoul(at, &at, 10), outer = strtoul(at, &at, 10);

		/* Where root is the host's root, a failure to change user must stop the run. */
		found = (uid >= first && uid - first < strtoul(at, &at, 10)) || outer == 0;
	}
	if (map != NULL)
		fclose(map);
	return found;
}

int
account_choose(const char *wanted, struct account *out, struct error *err)
{
	const struct passwd *entry = wanted != NULL ? getpwnam(wanted) : NULL;
	const char *number = wanted != NULL ? wanted : getenv("SUDO_UID");

	*out = (struct account){0};
	if (wanted == NULL && (getuid() != 0 || number == NULL))
		return 0;
	if (entry == NULL && !parse_id(number, &out->uid))
		return wanted != NULL
		    ? error_set(err, "--user: there is no user '%s'", wanted)
		    : error_set(err, "SUDO_UID is '%s', which is no user id; give --user", number);
	if (wanted == NULL && !exists_here(out->uid)) {
		*out = (struct account){0};
		return 0;
	}
	if (entry != NULL || (entry = getpwuid(out->uid)) != NULL)
		*out = (struct account){.uid = entry->pw_uid, .gid = entry->pw_gid};
	else if (wanted != NULL || !parse_id(getenv("SUDO_GID"), &out->gid))
		out->gid = out->uid;
	out->differs = out->uid != getuid();
	if (out->differs && getuid() != 0)
		return error_set(err, "--user %s: only root can change user; use sudo", wanted);
	return 0;
}

/* sudo's PATH lacks the user's own folders, where agents are often installed. */
static void
add_to_path(const char *home, const char *folder)
{
	const char *old = getenv("PATH");
	char *added = mem_printf("%s/%s", home, folder);
	char *path = mem_printf("%s:%s", old != NULL ? old : "/usr/local/bin:/usr/bin:/bin", added);

	if (access(added, X_OK) == 0)
		setenv("PATH", path, 1);
	free(added);
	free(path);
}

static void
set_environment(uid_t uid, const struct passwd *entry)
{
	static const char *const roots[] = {"SUDO_COMMAND", "SUDO_USER", "SUDO_UID", "SUDO_GID",
	    "SUDO_HOME", "MAIL", "XDG_RUNTIME_DIR", "USER", "LOGNAME"};
	char *runtime = mem_printf("/run/user/%u", uid);

	for (size_t i = 0; i < COUNT_OF(roots); i++)
		unsetenv(roots[i]);
	if (access(runtime, W_OK) == 0)
		setenv("XDG_RUNTIME_DIR", runtime, 1);
	free(runtime);
	setenv("HOME", entry != NULL ? entry->pw_dir : "/", 1);
	if (entry == NULL)
		return;
	setenv("USER", entry->pw_name, 1);
	setenv("LOGNAME", entry->pw_name, 1);
	setenv("SHELL", *entry->pw_shell != '\0' ? entry->pw_shell : "/bin/sh", 1);
	add_to_path(entry->pw_dir, ".local/bin");
	add_to_path(entry->pw_dir, "bin");
}

int
account_enter(const struct account *account, struct error *err)
{
	if (account->differs) {
		const struct passwd *entry = getpwuid(account->uid);

		if ((entry != NULL ? initgroups(entry->pw_name, account->gid)
		                   : setgroups(0, NULL)) != 0 ||
		    setgid(account->gid) != 0 || setuid(account->uid) != 0)
			return error_set(err, "changing to user %u: %s; name another with --user",
			    account->uid, strerror(errno));
		set_environment(account->uid, getpwuid(account->uid));
	}
	return getuid() == 0 ? 0 : keep_only(0, err);
}
