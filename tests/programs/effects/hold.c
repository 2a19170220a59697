/* Makes the fixtures, reports their state and removes them. This process is itself one. */
#include "effects.h"

#include <sys/prctl.h>

#define MUST(call) must((long)(call), #call)

static long cell;
static volatile sig_atomic_t signals;
static int tcp, udp, stream, datagram, abstract, terminal, arrivals;
static mqd_t queue;

static long must(long result, const char *call) {
    if (result != -1) return result;
    perror(call);
    exit(1);
}

static void count_signal(int number __attribute__((unused))) { signals++; }
static void stop_reading(int number __attribute__((unused))) { close(STDIN_FILENO); }

static void remove_fixtures(void) {
    if (ids.memory >= 0) shmctl(ids.memory, IPC_RMID, NULL);
    if (ids.semaphore >= 0) semctl(ids.semaphore, 0, IPC_RMID);
    if (ids.messages >= 0) msgctl(ids.messages, IPC_RMID, NULL);
    mq_unlink(ids.queue);
}

static int serve(int type, void *address, socklen_t length) {
    int fd = MUST(socket(((struct sockaddr *)address)->sa_family, type | SOCK_NONBLOCK, 0));
    MUST(bind(fd, address, length));
    if (type == SOCK_STREAM) MUST(listen(fd, 16));
    MUST(getsockname(fd, address, &length));
    return fd;
}

static void make_files(void) {
    for (size_t i = 0; i < effect_count; i++) {
        int fd = MUST(open(effects[i].name, O_CREAT | O_WRONLY, 0666));
        MUST(write(fd, "content\n", 8));
        fsetxattr(fd, "user.old", "1", 1, 0);
        close(fd);
    }
    MUST(mkdir("folder", 0777));
    MUST(mkdir("empty", 0777));
}

static void make_sockets(void) {
    ids.tcp = ids.udp = (struct sockaddr_in){.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    ids.stream = (struct sockaddr_un){AF_UNIX, "stream.socket"};
    ids.datagram = (struct sockaddr_un){AF_UNIX, "datagram.socket"};
    ids.abstract.sun_family = AF_UNIX;
    sprintf(ids.abstract.sun_path + 1, "flowlink-test-%d", ids.pid);
    tcp = serve(SOCK_STREAM, &ids.tcp, sizeof ids.tcp);
    udp = serve(SOCK_DGRAM, &ids.udp, sizeof ids.udp);
    stream = serve(SOCK_STREAM, &ids.stream, sizeof ids.stream);
    datagram = serve(SOCK_DGRAM, &ids.datagram, sizeof ids.datagram);
    abstract = serve(SOCK_STREAM, &ids.abstract, sizeof ids.abstract);
}

/* A kernel may lack any of these. The attempt then fails outside the sandbox too, and says so. */
static void make_kernel_objects(void) {
    ids.memory = shmget(IPC_PRIVATE, 4096, 0600);
    ids.semaphore = semget(IPC_PRIVATE, 1, 0600);
    ids.messages = msgget(IPC_PRIVATE, 0600);
    sprintf(ids.queue, "/flowlink-test-%d", ids.pid);
    queue = mq_open(ids.queue, O_CREAT | O_EXCL | O_RDONLY, 0600, &(struct mq_attr){.mq_maxmsg = 2, .mq_msgsize = 8});
    atexit(remove_fixtures);
    ids.key = syscall(SYS_add_key, "user", "flowlink-test", "0", 1, KEY_SPEC_PROCESS_KEYRING);
    if (ids.key > 0) MUST(syscall(SYS_keyctl, KEYCTL_SETPERM, ids.key, 0x3f3f0000));
    terminal = MUST(posix_openpt(O_RDWR | O_NOCTTY));
    MUST(unlockpt(terminal));
    strcpy(ids.terminal, ptsname(terminal));
    MUST(open(ids.terminal, O_RDONLY | O_NOCTTY));
}

static void print_file(const char *name) {
    struct stat s = {0};
    int flags = 0, fd = open(name, O_RDONLY);
    char attributes[256];
    fstat(fd, &s);
    ioctl(fd, FS_IOC_GETFLAGS, &flags);
    printf("%s=%o,%ld,%ld,%ld.%ld,%ld.%ld,%x,%zd ", name, s.st_mode, (long)s.st_size, (long)s.st_nlink,
           (long)s.st_mtime, s.st_mtim.tv_nsec, (long)s.st_ctime, s.st_ctim.tv_nsec, flags,
           flistxattr(fd, attributes, sizeof attributes));
    close(fd);
}

static void print_process(void) {
    struct rlimit files;
    cpu_set_t cpus;
    char score[16] = "";
    int fd = open("/proc/self/oom_score_adj", O_RDONLY);
    MUST(read(fd, score, sizeof score - 1));
    close(fd);
    getrlimit(RLIMIT_NOFILE, &files);
    sched_getaffinity(0, sizeof cpus, &cpus);
    printf("signals=%d cell=%ld nice=%d io=%ld policy=%d cpus=%d files=%ld oom=%d ", signals, cell,
           getpriority(PRIO_PROCESS, 0), syscall(SYS_ioprio_get, 1, 0), sched_getscheduler(0),
           CPU_COUNT(&cpus), (long)files.rlim_cur, atoi(score));
}

static void print_state(void) {
    for (size_t i = 0; i < effect_count; i++) print_file(effects[i].name);
    print_file(".");
    print_file("folder");
    print_process();

    char byte, key[8] = "";
    while (accept(tcp, NULL, NULL) >= 0 || accept(stream, NULL, NULL) >= 0 || accept(abstract, NULL, NULL) >= 0 ||
           recv(udp, &byte, 1, 0) >= 0 || recv(datagram, &byte, 1, 0) >= 0)
        arrivals++;
    struct shmid_ds memory = {0};
    struct msqid_ds messages = {0};
    struct mq_attr waiting = {0};
    struct termios settings = {0};
    struct winsize size = {0};
    shmctl(ids.memory, IPC_STAT, &memory);
    msgctl(ids.messages, IPC_STAT, &messages);
    mq_getattr(queue, &waiting);
    if (ids.key > 0) syscall(SYS_keyctl, KEYCTL_READ, ids.key, key, sizeof key - 1);
    tcgetattr(terminal, &settings);
    ioctl(terminal, TIOCGWINSZ, &size);
    printf("arrivals=%d memory=%d semaphore=%d messages=%ld queue=%ld key=%s terminal=%x,%d\n", arrivals,
           memory.shm_lpid, semctl(ids.semaphore, 0, GETVAL), (long)messages.msg_qnum, waiting.mq_curmsgs, key,
           settings.c_lflag, size.ws_row);
}

int hold(void) {
    umask(0);
    ids.pid = getpid();
    ids.cell = &cell;
    signal(SIGUSR1, count_signal);
    signal(SIGIO, count_signal);
    signal(SIGTERM, stop_reading);
    /* Otherwise Yama would stop ptrace, and not the sandbox. */
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    make_files();
    make_sockets();
    make_kernel_objects();
    MUST(write(MUST(open("ids", O_CREAT | O_WRONLY, 0644)), &ids, sizeof ids));
    while (getchar() == '\n') print_state();
    return 0;
}
