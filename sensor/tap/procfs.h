/* What /proc says about processes, any of which may end or be replaced at any moment. */
#ifndef SENSOR_TAP_PROCFS_H
#define SENSOR_TAP_PROCFS_H

#include "sensor/frame.h"

/* Leaves `out` alone unless it returns true. */
bool procfs_program(int32_t pid, char out[PROGRAM_NAME_SIZE]);
/* A process that holds the socket with this inode, or 0. `likely` is tried first. */
int32_t procfs_socket_holder(uint32_t inode, int32_t likely);
/* Closes every descriptor of this process but those listed. */
void procfs_close_others(const int *kept, size_t count);

#endif
