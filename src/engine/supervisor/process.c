#include "engine/supervisor/process.h"

#include "backend/python/python.h"
#include "base/string_buffer.h"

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

enum { TICK_MS = 100, GRACE_S = 5, RUNTIME_EXIT_S = 120 };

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

/* A worker that is stuck in a driver may outlast SIGKILL. It is then abandoned. */
static void kill_group(pid_t pid) {
    siginfo_t info;
    kill(-pid, SIGKILL);
    if (reaches(pid, WEXITED, GRACE_S, &info)) waitpid(pid, NULL, WNOHANG);
}

/* A worker that finds its socket closed closes its device and ends. A worker thread is waited for
 * by its shared process, not here. */
static void disconnect(gs_process *process) {
    close(process->socket);
    munmap(process->heartbeat, sizeof *process->heartbeat);
    *process = (gs_process){.runtime = process->runtime,
                            .exiting_pid = process->shared_process ? 0 : process->pid};
}

/* A worker thread cannot be killed, so it is abandoned. */
static void kill_process(gs_process *process) {
    if (!process->shared_process) kill_group(process->pid);
    disconnect(process);
    process->exiting_pid = 0;
}

/* Moves a descriptor clear of the numbers that a worker inherits. */
static int move_up(int descriptor) {
    if (descriptor < 0) return descriptor;
    int moved = fcntl(descriptor, F_DUPFD_CLOEXEC, GS_WORKER_HEARTBEAT + 1);
    close(descriptor);
    return moved;
}

/* A worker's program, and its one argument. */
typedef struct command {
    const char *program, *name, *argument;
    bool is_python;
} command;

static command own_program(const char *role) {
    return (command){"/proc/self/exe", program_invocation_name, role, false};
}

static int spawn(pid_t *pid, command run, char *const *environment, int socket, int heartbeat) {
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, socket, GS_WORKER_SOCKET);
    posix_spawn_file_actions_adddup2(&files, heartbeat, GS_WORKER_HEARTBEAT);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    /* What a library prints must not land among the rows. */
    posix_spawn_file_actions_adddup2(&files, STDERR_FILENO, STDOUT_FILENO);
    /* In its own process group, a worker does not get Ctrl-C, which would look like a crash. */
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
    /* The worker ignores these, but libtpu installs a handler that ends the process. Its threads
     * inherit this mask, so that handler does not run. */
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGTERM);
    sigaddset(&blocked, SIGINT);
    posix_spawnattr_setsigmask(&attributes, &blocked);
    char *const arguments[] = {(char *)run.name, (char *)run.argument, NULL};
    int failure = posix_spawnp(pid, run.program, &files, &attributes, arguments, environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return failure;
}

static int send_descriptors(const gs_process *host, int socket, int heartbeat) {
    const int descriptors[] = {socket, heartbeat};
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

/* Starts a thread in the shared process if there is one, and otherwise a process with that command.
 */
static gs_status start(gs_process *process, command run, gs_shared_worker_process *shared_process,
                       const gs_runtime *runtime, char *const *environment, gs_error *err) {
    const gs_process *host = shared_process ? &shared_process->host : NULL;
    int ends[2] = {-1, -1};
    void *heartbeat = MAP_FAILED;
    pid_t pid = host ? host->pid : 0;
    int memory = move_up(memfd_create("gemmscope-heartbeat", MFD_CLOEXEC));
    if (memory >= 0 && ftruncate(memory, sizeof(gs_heartbeat)) == 0)
        heartbeat = mmap(NULL, sizeof(gs_heartbeat), PROT_READ, MAP_SHARED, memory, 0);
    bool ready = heartbeat != MAP_FAILED &&
                 socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0 &&
                 (ends[1] = move_up(ends[1])) >= 0;
    int failure = !ready ? errno
                  : host ? send_descriptors(host, ends[1], memory)
                         : spawn(&pid, run, environment, ends[1], memory);
    close(memory);
    close(ends[1]);
    if (ready && failure == 0) {
        *process = (gs_process){.pid = pid,
                                .shared_process = shared_process,
                                .runtime = runtime,
                                .socket = ends[0],
                                .heartbeat = heartbeat};
        return GS_OK;
    }
    close(ends[0]);
    if (heartbeat != MAP_FAILED) munmap(heartbeat, sizeof(gs_heartbeat));
    if (ready && run.is_python)
        return gs_fail(err, GS_ABSENT,
                       "cannot start %.300s: %s; GEMMSCOPE_PYTHON names another interpreter",
                       run.name, strerror(failure));
    return gs_fail(err, GS_DEVICE, "cannot start a worker: %s", strerror(failure));
}

gs_status gs_process_start(gs_process *process, gs_shared_worker_process *shared_process,
                           const gs_runtime *runtime, char *const *environment, gs_error *err) {
    if (!shared_process)
        return start(process, own_program(GS_WORKER_ARGUMENT), NULL, runtime, environment, err);
    siginfo_t info;
    gs_process *host = &shared_process->host;
    pthread_mutex_lock(&shared_process->lock);
    if (host->pid != 0 && reaches(host->pid, WEXITED, 0, &info)) kill_process(host);
    gs_status status = host->pid == 0 ? start(host, own_program(GS_SHARED_PROCESS_ARGUMENT), NULL,
                                              runtime, environment, err)
                                      : GS_OK;
    if (status == GS_OK)
        status = start(process, (command){0}, shared_process, runtime, environment, err);
    pthread_mutex_unlock(&shared_process->lock);
    return status;
}

gs_status gs_process_start_python(gs_process *process, char *const *environment, gs_error *err) {
    const char *python = NULL;
    char script[PATH_MAX];
    GS_TRY(gs_find_python_worker(&python, script, err));
    return start(process, (command){python, python, script, true}, NULL, NULL, environment, err);
}

bool gs_is_crash_or_hang(const gs_error *err) {
    return err->status == GS_DEVICE &&
           (strstr(err->text, GS_CRASH_REASON) || strstr(err->text, GS_HANG_REASON));
}

static gs_status explain_loss(const gs_process *process, gs_error *err) {
    siginfo_t info;
    if (!reaches(process->pid, WEXITED, GRACE_S, &info))
        return gs_fail(err, GS_DEVICE, "the worker stopped answering");
    if (process->shared_process)
        return gs_fail(err, GS_DEVICE,
                       GS_CRASH_REASON
                       "the process that all these devices share was lost, so any of them "
                       "may be to blame");
    if (info.si_code == CLD_EXITED)
        return gs_fail(err, GS_DEVICE, GS_CRASH_REASON "the worker exited with status %d",
                       info.si_status);
    return gs_fail(err, GS_DEVICE, GS_CRASH_REASON "%s (signal %d)%s", strsignal(info.si_status),
                   info.si_status, info.si_status == SIGKILL ? ", perhaps for lack of memory" : "");
}

static gs_status await_reply(const gs_process *process, gs_reply *reply,
                             const gs_watchdog *watchdog, gs_error *err) {
    uint64_t beats = atomic_load(&process->heartbeat->beats);
    /* Counted in ticks, so that time spent suspended is not taken for a hang. */
    double quiet_s = 0;
    for (;;) {
        int ready = poll(&(struct pollfd){process->socket, POLLIN, 0}, 1, TICK_MS);
        if (!gs_keeps_going(watchdog)) return gs_fail(err, GS_INTERRUPTED, "interrupted");
        if (ready > 0 && recv(process->socket, reply, sizeof *reply, 0) == sizeof *reply)
            return GS_OK;
        siginfo_t info;
        /* A child of the library could hold the socket open after the worker's death. */
        if (ready > 0 || reaches(process->pid, WEXITED, 0, &info))
            return explain_loss(process, err);

        uint64_t latest = atomic_load(&process->heartbeat->beats);
        quiet_s = latest == beats ? quiet_s + TICK_MS * 1e-3 : 0;
        beats = latest;
        bool launching = atomic_load(&process->heartbeat->launching);
        double limit = launching ? watchdog->launch_limit_s : watchdog->setup_limit_s;
        if (quiet_s < limit) continue;
        return gs_fail(err, GS_DEVICE,
                       GS_HANG_REASON "%s did not return within %.4g s (see --timeout)",
                       launching ? "a launch" : "set-up", limit);
    }
}

static void resume(gs_process *process) {
    if (process->paused) kill(-process->pid, SIGCONT);
    process->paused = false;
}

/* A shared process with a hung thread will never end by itself, so it is not waited for. */
static void abandon_shared_process(gs_shared_worker_process *shared_process, pid_t pid) {
    pthread_mutex_lock(&shared_process->lock);
    if (shared_process->host.pid == pid) shared_process->host.runtime = NULL;
    pthread_mutex_unlock(&shared_process->lock);
}

gs_status gs_process_call(gs_process *process, const gs_request *request, gs_reply *reply,
                          const gs_watchdog *watchdog, gs_error *err) {
    resume(process);
    gs_status status = send(process->socket, request, sizeof *request, MSG_NOSIGNAL) < 0
                           ? explain_loss(process, err)
                           : await_reply(process, reply, watchdog, err);
    bool crashed_or_hung = status == GS_DEVICE;
    if (status != GS_OK) {
        memset(reply, 0, sizeof *reply);
    } else if (reply->error.status != GS_OK) {
        *err = reply->error;
        status = err->status;
    }
    if (status != GS_DEVICE && status != GS_INTERRUPTED) return status;
    if (crashed_or_hung && process->shared_process)
        abandon_shared_process(process->shared_process, process->pid);
    /* The wait for the worker's exit comes later, so that the results so far are written first. */
    if (process->runtime && !crashed_or_hung)
        disconnect(process);
    else
        kill_process(process);
    return status;
}

void gs_process_pause(gs_process *process) {
    if (process->pid == 0 || process->paused || process->shared_process) return;
    siginfo_t info;
    kill(-process->pid, SIGSTOP);
    reaches(process->pid, WSTOPPED | WEXITED, GRACE_S, &info);
    process->paused = true;
}

void gs_warn_with_advice(const gs_watchdog *watchdog, const char *advice, const char *format, ...) {
    GS_STRING(text);
    GS_ADD_ARGUMENTS(&text, format);
    if (watchdog->warn)
        watchdog->warn("%s%s%s", gs_text(&text), advice ? ". " : "", advice ? advice : "");
}

/* An interrupt does not cut this short, as that is when the wait matters most. */
static bool await_shutdown(pid_t pid, const gs_runtime *runtime, const gs_watchdog *watchdog) {
    siginfo_t info;
    gs_warn_with_advice(watchdog, NULL, "waiting up to %d s for %s to shut down", RUNTIME_EXIT_S,
                        runtime->name);
    if (reaches(pid, WEXITED, RUNTIME_EXIT_S, &info)) return true;
    gs_warn_with_advice(watchdog, runtime->if_killed, "%s did not shut down, and was killed",
                        runtime->name);
    return false;
}

bool gs_process_end(gs_process *process, const gs_watchdog *watchdog) {
    if (process->pid != 0) {
        resume(process);
        disconnect(process);
    }
    pid_t pid = process->exiting_pid;
    if (pid == 0) return true;
    siginfo_t info;
    int64_t start = gs_now_ns();
    bool ended = reaches(pid, WEXITED, GRACE_S, &info) ||
                 (process->runtime && await_shutdown(pid, process->runtime, watchdog));
    while (!ended && gs_seconds_since(start) < watchdog->exit_limit_s && gs_keeps_going(watchdog))
        ended = reaches(pid, WEXITED, TICK_MS * 1e-3, &info);
    kill_group(pid);
    process->exiting_pid = 0;
    return ended;
}
