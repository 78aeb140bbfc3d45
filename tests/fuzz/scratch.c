#include "tests/fuzz/scratch.h"

#include <fcntl.h>
#include <ftw.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sensor/base/memory.h"
#include "tests/fuzz/targets.h"

static char *folders[8];
static size_t folder_count;

static int
remove_entry(const char *path, const struct stat *info, int type, struct FTW *place)
{
	(void)info;
	(void)type;
	(void)place;
	return remove(path);
}

static void
remove_folders(void)
{
	for (size_t i = 0; i < folder_count; i++)
		nftw(folders[i], remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

const char *
scratch_folder(void)
{
	const char *parent = getenv("TMPDIR");
	char *path = mem_printf("%s/fuzz-XXXXXX", parent != NULL ? parent : "/tmp");

	REQUIRE(folder_count < COUNT_OF(folders) && mkdtemp(path) != NULL);
	if (folder_count == 0)
		atexit(remove_folders);
	return folders[folder_count++] = path;
}

void
scratch_write(const char *folder, const char *name, struct cursor bytes)
{
	char *path = mem_printf("%s/%s", folder, name);
	int fd;

	for (char *slash = path + strlen(folder); (slash = strchr(slash + 1, '/')) != NULL;) {
		*slash = '\0';
		mkdir(path, 0700);
		*slash = '/';
	}
	/* Some file systems flush a file that was truncated, which would slow every input. */
	unlink(path);
	fd = open(path, O_WRONLY | O_CREAT | O_EXCL, 0600);
	REQUIRE(fd >= 0 && write(fd, bytes.at, bytes.left) == (ssize_t)bytes.left);
	close(fd);
	free(path);
}

struct cursor
scratch_write_part(const char *folder, const char *name, struct cursor *input)
{
	struct cursor part;

	if (!cur_until(input, '\f', &part))
		part = cur_take_up_to(input, input->left);
	scratch_write(folder, name, part);
	return part;
}
