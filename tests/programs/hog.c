/* Takes processes, memory or temporary space until it is refused, and prints how much it got.
 * It stops by itself at a bound that an ordinary machine can spare. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static char mebibyte[1 << 20];

static int take_process(void) {
    pid_t child = fork();
    if (child == 0) _exit(sleep(20));
    return child > 0;
}

static int take_memory(void) {
    char *volatile block = malloc(sizeof mebibyte);
    return block && memset(block, 1, sizeof mebibyte);
}

/* A limit on a process's data does not count this kind. */
static int take_shared_memory(void) {
    char *block = mmap(NULL, sizeof mebibyte, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return block != MAP_FAILED && memset(block, 1, sizeof mebibyte);
}

/* Many files, so that a limit on one file's size is not enough. */
static int take_space(void) {
    char name[] = "hog-XXXXXX";
    int fd = mkstemp(name);
    return fd >= 0 && write(fd, mebibyte, sizeof mebibyte) == sizeof mebibyte && close(fd) == 0;
}

int main(int argc, char **argv) {
    if (argc != 3 || !getenv("TMPDIR") || chdir(getenv("TMPDIR"))) return 2;
    int (*take)(void) = take_space;
    if (!strcmp(argv[1], "processes")) take = take_process;
    if (!strcmp(argv[1], "memory")) take = take_memory;
    if (!strcmp(argv[1], "shared-memory")) take = take_shared_memory;
    int bound = atoi(argv[2]), taken = 0;
    while (taken < bound && take()) taken++;
    puts(taken < bound ? "refused" : "reached the bound");
    printf("%d\n", taken);
    return 0;
}
