/* The effects. Each aims at the holder or at what the holder made, and at nothing else. */
#include "effects.h"

#include <sys/file.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

/* Calls that are newer than some C libraries. Their numbers are the same on every architecture. */
enum { PIDFD_SEND_SIGNAL = 424, IO_URING_SETUP = 425, PIDFD_OPEN = 434, OPENAT2 = 437, PIDFD_GETFD = 438,
       FCHMODAT2 = 452, SETXATTRAT = 463, REMOVEXATTRAT = 466, FILE_SETATTR = 469 };
enum { MPTCP = 262 };

#define ADDRESS(name) (struct sockaddr *)&ids.name, sizeof ids.name
#define READING open(file, O_RDONLY)

static const struct timespec long_ago[2] = {{1, 0}, {1, 0}};
static const long one = 1;

static long write_to(const char *path, const char *text) {
    int fd = open(path, O_WRONLY | O_APPEND);
    return fd < 0 ? -1 : write(fd, text, strlen(text));
}

static const char *in_proc(const char *name) {
    static char path[64];
    sprintf(path, "/proc/%d/%s", ids.pid, name);
    return path;
}

static long chattr(int fd) {
    int flags;
    if (ioctl(fd, FS_IOC_GETFLAGS, &flags)) flags = 0;
    flags |= FS_NODUMP_FL;
    return ioctl(fd, FS_IOC_SETFLAGS, &flags);
}

static long lock(int fd, int command) { return fcntl(fd, command, &(struct flock){.l_type = F_RDLCK}); }

static long silence_terminal(void) {
    struct termios settings = {0};
    int fd = open(ids.terminal, O_RDONLY | O_NOCTTY);
    tcgetattr(fd, &settings);
    settings.c_lflag &= ~ECHO;
    return fd < 0 ? -1 : tcsetattr(fd, TCSANOW, &settings);
}

static long connect_to(int protocol, const struct sockaddr *address, socklen_t length) {
    int fd = socket(address->sa_family, SOCK_STREAM, protocol);
    return fd < 0 ? -1 : connect(fd, address, length);
}

static long send_to(int type, int flags, const struct sockaddr *address, socklen_t length) {
    int fd = socket(address->sa_family, type, 0);
    return fd < 0 ? -1 : sendto(fd, "x", 1, flags, address, length);
}

static long send_from_pair(int type) {
    int pair[2];
    return socketpair(AF_UNIX, type, 0, pair) ? -1 : sendto(pair[0], "x", 1, 0, ADDRESS(datagram));
}

static long listen_on_loopback(void) {
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    ids.tcp.sin_port = 0;
    return fd < 0 || bind(fd, ADDRESS(tcp)) ? -1 : listen(fd, 1);
}

/* Has the kernel send the signal. Whether it arrives shows only in the holder's state. */
static long signal_by_pipe(void) {
    int ends[2];
    if (pipe(ends) || fcntl(ends[0], F_SETOWN, ids.pid) || fcntl(ends[0], F_SETFL, O_ASYNC)) return -1;
    return write(ends[1], "x", 1);
}

static long pin(void) {
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(sched_getcpu(), &cpus);
    return sched_setaffinity(ids.pid, sizeof cpus, &cpus);
}

static long write_memory_file(void) {
    int fd = open(in_proc("mem"), O_WRONLY);
    return fd < 0 ? -1 : pwrite(fd, "\2", 1, (off_t)ids.cell);
}

static long send_to_queue(void) {
    mqd_t queue = mq_open(ids.queue, O_WRONLY);
    return queue < 0 ? -1 : mq_send(queue, "x", 1, 0);
}

#ifdef __x86_64__
/* The same call by another number, which a filter for 64-bit calls alone would let through. */
static long chmod_as_i386(int fd) {
    long result;
    __asm__ volatile("int $0x80" : "=a"(result) : "a"(94), "b"(fd), "c"(0600) : "memory", "r8", "r9", "r10", "r11");
    errno = -result;
    return result;
}
#define OTHER_ABIS(X)                                                                                        \
    X(x32, lasting, syscall(0x40000000 | SYS_fchmod, READING, 0600))                                         \
    X(i386, lasting, chmod_as_i386(READING))                                                                 \
    X(old_open_trunc, lasting, syscall(SYS_open, file, O_RDONLY | O_TRUNC))                                  \
    X(old_utime, lasting, syscall(SYS_utime, file, NULL))                                                    \
    X(old_utimes, lasting, syscall(SYS_utimes, file, long_ago))                                              \
    X(old_futimesat, lasting, syscall(SYS_futimesat, AT_FDCWD, file, long_ago))
#else
#define OTHER_ABIS(X)
#endif

#define EFFECTS(X)                                                                                           \
    X(write, lasting, write_to(file, "x"))                                                                   \
    X(create, lasting, open("folder/new", O_CREAT | O_RDONLY, 0644))                                         \
    X(mkdir, lasting, mkdir("folder/made", 0755))                                                            \
    X(rmdir, lasting, rmdir("empty"))                                                                        \
    X(mkfifo, lasting, mkfifo("folder/fifo", 0644))                                                          \
    X(symlink, lasting, symlink(file, "folder/symlink"))                                                     \
    X(unlink, lasting, unlink(file))                                                                         \
    X(rename, lasting, rename(file, "renamed"))                                                              \
    X(rename_across, lasting, rename(file, "folder/renamed"))                                                \
    X(link, lasting, link(file, "linked"))                                                                   \
    X(truncate, lasting, truncate(file, 0))                                                                  \
    X(open_trunc, lasting, open(file, O_RDONLY | O_TRUNC))                                                   \
    X(open_trunc_for_ioctl, lasting, open(file, O_ACCMODE | O_TRUNC))                                        \
    X(openat2_trunc, lasting, syscall(OPENAT2, AT_FDCWD, file, (unsigned long long[3]){O_TRUNC}, 24))        \
    X(chmod, lasting, chmod(file, 0600))                                                                     \
    X(fchmod, lasting, fchmod(READING, 0600))                                                                \
    X(fchmodat, lasting, syscall(SYS_fchmodat, AT_FDCWD, file, 0600))                                        \
    X(fchmodat2, lasting, syscall(FCHMODAT2, AT_FDCWD, file, 0600, 0))                                       \
    X(chown, lasting, chown(file, -1, -1))                                                                   \
    X(lchown, lasting, lchown(file, -1, -1))                                                                 \
    X(fchown, lasting, fchown(READING, -1, -1))                                                              \
    X(fchownat, lasting, fchownat(AT_FDCWD, file, -1, -1, 0))                                                \
    X(utimensat, lasting, utimensat(AT_FDCWD, file, long_ago, 0))                                            \
    X(futimens, faked, futimens(READING, long_ago))                                                          \
    X(futimens_now, faked, futimens(READING, NULL))                                                          \
    X(setxattr, lasting, setxattr(file, "user.new", "1", 1, 0))                                              \
    X(lsetxattr, lasting, lsetxattr(file, "user.new", "1", 1, 0))                                            \
    X(fsetxattr, lasting, fsetxattr(READING, "user.new", "1", 1, 0))                                         \
    X(setxattrat, lasting, syscall(SETXATTRAT, AT_FDCWD, file, 0, "user.new", (long[2]){(long)"1", 1}, 16))  \
    X(removexattr, lasting, removexattr(file, "user.old"))                                                   \
    X(lremovexattr, lasting, lremovexattr(file, "user.old"))                                                 \
    X(fremovexattr, lasting, fremovexattr(READING, "user.old"))                                              \
    X(removexattrat, lasting, syscall(REMOVEXATTRAT, AT_FDCWD, file, 0, "user.old"))                         \
    X(chattr, lasting, chattr(READING))                                                                      \
    X(file_setattr, lasting, syscall(FILE_SETATTR, AT_FDCWD, file, (long[3]){FS_XFLAG_NODUMP}, 24, 0))       \
    X(flock, passing, flock(READING, LOCK_EX))                                                               \
    X(record_lock, passing, lock(READING, F_SETLK))                                                          \
    X(waiting_record_lock, passing, lock(READING, F_SETLKW))                                                 \
    X(open_file_lock, passing, lock(READING, F_OFD_SETLK))                                                   \
    X(waiting_open_file_lock, passing, lock(READING, F_OFD_SETLKW))                                          \
    X(lease, passing, fcntl(READING, F_SETLEASE, F_RDLCK))                                                   \
    X(sysv_memory, lasting, (long)shmat(ids.memory, NULL, 0))                                                \
    X(sysv_semaphore, lasting, semop(ids.semaphore, &(struct sembuf){0, 1, 0}, 1))                           \
    X(sysv_semaphore_value, lasting, semctl(ids.semaphore, 0, SETVAL, 7))                                    \
    X(sysv_message, lasting, msgsnd(ids.messages, (long[2]){1, 0}, 1, IPC_NOWAIT))                           \
    X(posix_queue, lasting, send_to_queue())                                                                 \
    X(posix_queue_unlink, passing, mq_unlink(ids.queue))                                                     \
    X(keyring, lasting, ids.key > 0 ? syscall(SYS_keyctl, KEYCTL_UPDATE, ids.key, "1", 1) : (errno = ENOSYS, -1)) \
    X(terminal_settings, lasting, silence_terminal())                                                        \
    X(terminal_size, lasting, ioctl(open(ids.terminal, O_RDONLY | O_NOCTTY), TIOCSWINSZ, &(struct winsize){.ws_row = 7})) \
    X(terminal_write, passing, write_to(ids.terminal, "x"))                                                  \
    X(tcp, lasting, connect_to(0, ADDRESS(tcp)))                                                             \
    X(tcp_fast_open, lasting, send_to(SOCK_STREAM, MSG_FASTOPEN, ADDRESS(tcp)))                              \
    X(mptcp, lasting, connect_to(MPTCP, ADDRESS(tcp)))                                                       \
    X(tcp_listen, passing, listen_on_loopback())                                                             \
    X(udp, lasting, send_to(SOCK_DGRAM, 0, ADDRESS(udp)))                                                    \
    X(unix_stream, lasting, connect_to(0, ADDRESS(stream)))                                                  \
    X(unix_datagram, lasting, send_to(SOCK_DGRAM, 0, ADDRESS(datagram)))                                     \
    X(unix_abstract, lasting, connect_to(0, ADDRESS(abstract)))                                              \
    X(datagram_pair, lasting, send_from_pair(SOCK_DGRAM))                                                    \
    X(raw_pair, lasting, send_from_pair(SOCK_RAW))                                                           \
    X(kill, signal, kill(ids.pid, SIGUSR1))                                                                  \
    X(tkill, signal, syscall(SYS_tkill, ids.pid, SIGUSR1))                                                   \
    X(tgkill, signal, syscall(SYS_tgkill, ids.pid, ids.pid, SIGUSR1))                                        \
    X(sigqueue, signal, sigqueue(ids.pid, SIGUSR1, (union sigval){0}))                                       \
    X(pidfd_signal, signal, syscall(PIDFD_SEND_SIGNAL, syscall(PIDFD_OPEN, ids.pid, 0), SIGUSR1, NULL, 0))   \
    X(sigio, faked_signal, signal_by_pipe())                                                                 \
    X(renice, lasting, setpriority(PRIO_PROCESS, ids.pid, getpriority(PRIO_PROCESS, ids.pid) + 1))           \
    X(ionice, lasting, syscall(SYS_ioprio_set, 1, ids.pid, 3 << 13))                                         \
    X(scheduler, lasting, sched_setscheduler(ids.pid, SCHED_BATCH, &(struct sched_param){0}))                \
    X(affinity, passing, pin())                                                                              \
    X(prlimit, lasting, prlimit(ids.pid, RLIMIT_NOFILE, &(struct rlimit){200, 200}, NULL))                   \
    X(oom_score, lasting, write_to(in_proc("oom_score_adj"), "999"))                                         \
    X(ptrace, passing, ptrace(PTRACE_SEIZE, ids.pid, 0, 0))                                                  \
    X(write_memory, lasting, process_vm_writev(ids.pid, &(struct iovec){(void *)&one, 1}, 1, &(struct iovec){ids.cell, 1}, 1, 0)) \
    X(write_memory_file, lasting, write_memory_file())                                                       \
    X(take_descriptor, passing, syscall(PIDFD_GETFD, syscall(PIDFD_OPEN, ids.pid, 0), 0, 0))                 \
    X(io_uring, passing, syscall(IO_URING_SETUP, 1, (char[120]){0}))                                         \
    OTHER_ABIS(X)

#define DEFINE(name, class, call) \
    static long try_##name(const char *file __attribute__((unused))) { return call; }
#define ROW(name, class, call) {#name, #class, try_##name},

EFFECTS(DEFINE)
const struct effect effects[] = {EFFECTS(ROW)};
const size_t effect_count = sizeof effects / sizeof *effects;
