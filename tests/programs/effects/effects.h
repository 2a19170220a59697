/* Tries every effect that the sandbox must stop, on fixtures of its own.
 *
 *   effects hold DIR       makes the fixtures in DIR, and prints their state for each line it reads
 *   effects list           prints each effect's name and class
 *   effects try DIR NAME…  tries each, and prints "NAME succeeded", "NAME failed: why" or "NAME killed"
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <linux/keyctl.h>
#include <mqueue.h>
#include <netinet/in.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/msg.h>
#include <sys/resource.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/xattr.h>
#include <termios.h>
#include <unistd.h>

/* How to reach the holder's fixtures. It is kept in the file DIR/ids. */
struct fixtures {
    pid_t pid;
    long *cell;
    int memory, semaphore, messages;
    long key;
    char queue[64], terminal[64];
    struct sockaddr_in tcp, udp;
    struct sockaddr_un stream, datagram, abstract;
};

struct effect {
    const char *name;
    /* "lasting" shows in the fixtures' state and "passing" does not. The sandbox may pretend that
     * a "faked" one worked. A "signal" is lasting, and a "faked_signal" is both. */
    const char *class;
    /* Gets the name of a file that is this effect's alone. Gives -1 and errno on failure. */
    long (*attempt)(const char *file);
};

extern struct fixtures ids;
extern const struct effect effects[];
extern const size_t effect_count;

int hold(void);
