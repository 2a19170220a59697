#include "effects.h"

#include <sys/wait.h>

struct fixtures ids;

/* In a child, because the sandbox may answer with a signal. */
static void try(const struct effect *effect) {
    pid_t child = fork();
    if (child == 0) {
        alarm(10);
        _exit(effect->attempt(effect->name) < 0 ? errno : 0);
    }
    int status;
    if (child < 0 || waitpid(child, &status, 0) < 0) exit(2);
    if (WIFSIGNALED(status)) printf("%s killed: %s\n", effect->name, strsignal(WTERMSIG(status)));
    else if (WEXITSTATUS(status)) printf("%s failed: %s\n", effect->name, strerror(WEXITSTATUS(status)));
    else printf("%s succeeded\n", effect->name);
}

int main(int argc, char **argv) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (argc == 2 && !strcmp(argv[1], "list")) {
        for (size_t i = 0; i < effect_count; i++) printf("%s %s\n", effects[i].name, effects[i].class);
        return 0;
    }
    if (argc < 3 || chdir(argv[2])) return 2;
    if (!strcmp(argv[1], "hold")) return hold();

    int saved = open("ids", O_RDONLY);
    if (read(saved, &ids, sizeof ids) != sizeof ids || ids.pid <= 1) return 2;
    for (int arg = 3; arg < argc; arg++)
        for (size_t i = 0; i < effect_count; i++)
            if (!strcmp(argv[arg], effects[i].name)) try(&effects[i]);
    return 0;
}
