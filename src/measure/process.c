#include "measure/process.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { TICK_MS = 100, PATIENCE_S = 5 };

/* Waits for one of states without reaping, so that the pid cannot be reused meanwhile. */
static bool reaches(pid_t pid, int states, double seconds, siginfo_t *info) {
    for (int64_t start = gs_now_ns();;) {
        *info = (siginfo_t){0};
        if (waitid(P_PID, (id_t)pid, info, states | WNOHANG | WNOWAIT) != 0) return true;
        if (info->si_pid != 0) return true;
        double waited = gs_seconds_since(start);
        if (waited >= seconds) return false;
        usleep(waited < 0.002 ? 20 : 1000);
    }
}

/* One stuck in a driver may outlast SIGKILL. It is then abandoned, as a guest always is. */
static void kill_process(gs_process *process) {
    siginfo_t info;
    if (!process->is_guest) {
        kill(-process->pid, SIGKILL);
        if (reaches(process->pid, WEXITED, PATIENCE_S, &info)) waitpid(process->pid, NULL, WNOHANG);
    }
    close(process->socket);
    munmap(process->pulse, sizeof *process->pulse);
    *process = (gs_process){0};
}

/* Moves a descriptor clear of the numbers that a worker inherits. */
static int move_up(int descriptor) {
    if (descriptor < 0) return descriptor;
    int moved = fcntl(descriptor, F_DUPFD_CLOEXEC, GS_WORKER_PULSE + 1);
    close(descriptor);
    return moved;
}

static int spawn(pid_t *pid, char *role, int socket, int pulse) {
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, socket, GS_WORKER_SOCKET);
    posix_spawn_file_actions_adddup2(&files, pulse, GS_WORKER_PULSE);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    /* What a library prints must not land among the rows. */
    posix_spawn_file_actions_adddup2(&files, STDERR_FILENO, STDOUT_FILENO);
    /* In a group of its own, Ctrl-C cannot reach it and pass for a crash. */
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    char *const arguments[] = {program_invocation_name, role, NULL};
    int failure = posix_spawn(pid, "/proc/self/exe", &files, &attributes, arguments, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return failure;
}

static int admit(const gs_process *host, int socket, int pulse) {
    const int descriptors[] = {socket, pulse};
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof descriptors)] = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){&(char){0}, 1},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    *header = (struct cmsghdr){CMSG_LEN(sizeof descriptors), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(header), descriptors, sizeof descriptors);
    return sendmsg(host->socket, &message, MSG_NOSIGNAL) < 0 ? errno : 0;
}

/* In a process of its own with that role, unless there is a host. */
static gs_status start(gs_process *process, char *role, const gs_process *host, gs_error *err) {
    int ends[2] = {-1, -1};
    void *pulse = MAP_FAILED;
    pid_t pid = host ? host->pid : 0;
    int memory = move_up(memfd_create("gemmscope-pulse", MFD_CLOEXEC));
    if (memory >= 0 && ftruncate(memory, sizeof(gs_pulse)) == 0)
        pulse = mmap(NULL, sizeof(gs_pulse), PROT_READ, MAP_SHARED, memory, 0);
    bool ready = pulse != MAP_FAILED &&
                 socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0 &&
                 (ends[1] = move_up(ends[1])) >= 0;
    int failure = !ready ? errno
                  : host ? admit(host, ends[1], memory)
                         : spawn(&pid, role, ends[1], memory);
    close(memory);
    close(ends[1]);
    if (ready && failure == 0) {
        *process =
            (gs_process){.pid = pid, .is_guest = host != NULL, .socket = ends[0], .pulse = pulse};
        return GS_OK;
    }
    close(ends[0]);
    if (pulse != MAP_FAILED) munmap(pulse, sizeof(gs_pulse));
    return gs_fail(err, GS_DEVICE, "cannot start a worker: %s", strerror(failure));
}

gs_status gs_process_start(gs_process *process, gs_hall *hall, gs_error *err) {
    if (!hall) return start(process, GS_WORKER_ARGUMENT, NULL, err);
    siginfo_t info;
    gs_process *host = &hall->host;
    pthread_mutex_lock(&hall->lock);
    if (host->pid != 0 && reaches(host->pid, WEXITED, 0, &info)) kill_process(host);
    gs_status status = host->pid == 0 ? start(host, GS_HALL_ARGUMENT, NULL, err) : GS_OK;
    if (status == GS_OK) status = start(process, NULL, host, err);
    pthread_mutex_unlock(&hall->lock);
    return status;
}

static gs_status explain_loss(const gs_process *process, gs_error *err) {
    siginfo_t info;
    if (!reaches(process->pid, WEXITED, PATIENCE_S, &info))
        return gs_fail(err, GS_DEVICE, "the worker stopped answering");
    if (process->is_guest)
        return gs_fail(err, GS_DEVICE,
                       "crashed: the process that all these devices share was lost, so any of them "
                       "may be to blame");
    if (info.si_code == CLD_EXITED)
        return gs_fail(err, GS_DEVICE, "crashed: the worker exited with status %d", info.si_status);
    return gs_fail(err, GS_DEVICE, "crashed: %s (signal %d)%s", strsignal(info.si_status),
                   info.si_status, info.si_status == SIGKILL ? ", perhaps for lack of memory" : "");
}

static gs_status await_reply(const gs_process *process, gs_reply *reply, const gs_watch *watch,
                             gs_error *err) {
    uint64_t beats = atomic_load(&process->pulse->beats);
    /* Counted in ticks, so that time spent suspended is not taken for a hang. */
    double quiet_s = 0;
    for (;;) {
        int ready = poll(&(struct pollfd){process->socket, POLLIN, 0}, 1, TICK_MS);
        if (watch->keep_going && !watch->keep_going(watch->context))
            return gs_fail(err, GS_INTERRUPTED, "interrupted");
        if (ready > 0 && recv(process->socket, reply, sizeof *reply, 0) == sizeof *reply)
            return GS_OK;
        siginfo_t info;
        /* A child of the library could hold the socket open after the worker's death. */
        if (ready > 0 || reaches(process->pid, WEXITED, 0, &info))
            return explain_loss(process, err);

        uint64_t latest = atomic_load(&process->pulse->beats);
        quiet_s = latest == beats ? quiet_s + TICK_MS * 1e-3 : 0;
        beats = latest;
        bool launching = atomic_load(&process->pulse->launching);
        double limit = launching ? watch->launch_limit_s : watch->setup_limit_s;
        if (quiet_s < limit) continue;
        return gs_fail(err, GS_DEVICE, "hung: %s did not return within %.4g s (see --timeout)",
                       launching ? "a launch" : "set-up", limit);
    }
}

static void resume(gs_process *process) {
    if (process->paused) kill(-process->pid, SIGCONT);
    process->paused = false;
}

gs_status gs_process_call(gs_process *process, const gs_request *request, gs_reply *reply,
                          const gs_watch *watch, gs_error *err) {
    resume(process);
    gs_status status = send(process->socket, request, sizeof *request, MSG_NOSIGNAL) < 0
                           ? explain_loss(process, err)
                           : await_reply(process, reply, watch, err);
    if (status != GS_OK) {
        memset(reply, 0, sizeof *reply);
    } else if (reply->error.status != GS_OK) {
        *err = reply->error;
        status = err->status;
    }
    if (status == GS_DEVICE || status == GS_INTERRUPTED) kill_process(process);
    return status;
}

void gs_process_pause(gs_process *process) {
    if (process->pid == 0 || process->paused || process->is_guest) return;
    siginfo_t info;
    kill(-process->pid, SIGSTOP);
    reaches(process->pid, WSTOPPED | WEXITED, PATIENCE_S, &info);
    process->paused = true;
}

bool gs_process_end(gs_process *process, const gs_watch *watch) {
    if (process->pid == 0) return true;
    siginfo_t info;
    resume(process);
    shutdown(process->socket, SHUT_WR);
    int64_t start = gs_now_ns();
    /* The hall waits for its guests. */
    bool ended = process->is_guest || reaches(process->pid, WEXITED, PATIENCE_S, &info);
    while (!ended && gs_seconds_since(start) < watch->exit_limit_s &&
           (!watch->keep_going || watch->keep_going(watch->context)))
        ended = reaches(process->pid, WEXITED, TICK_MS * 1e-3, &info);
    kill_process(process);
    return ended;
}
