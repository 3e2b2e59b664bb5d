/* Several devices' workers as threads of one process, since libtpu admits only one. */
#include "measure/protocol.h"
#include "measure/worker/worker.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

typedef struct guest {
    int socket, pulse;
} guest;

static sem_t departures;

static bool receive_guest(guest *out) {
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof *out)];
    struct msghdr message = {.msg_iov = &(struct iovec){&(char){0}, 1},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    if (TEMP_FAILURE_RETRY(recvmsg(GS_WORKER_SOCKET, &message, MSG_CMSG_CLOEXEC)) <= 0)
        return false;
    const struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    if (!header || header->cmsg_len != CMSG_LEN(sizeof *out)) return false;
    memcpy(out, CMSG_DATA(header), sizeof *out);
    return true;
}

static void *serve_guest(void *argument) {
    guest *self = argument;
    gs_serve_supervisor(self->socket, self->pulse);
    free(self);
    sem_post(&departures);
    return NULL;
}

static bool seat_next_guest(void) {
    guest *next = malloc(sizeof *next);
    pthread_t thread;
    if (next && receive_guest(next) && pthread_create(&thread, NULL, serve_guest, next) == 0)
        return pthread_detach(thread) == 0;
    free(next);
    return false;
}

int gs_hall_main(void) {
    gs_become_worker();
    close(GS_WORKER_PULSE);
    sem_init(&departures, 0, 0);
    int guests = 0;
    while (seat_next_guest())
        guests++;
    close(GS_WORKER_SOCKET);
    for (; guests > 0; guests--)
        TEMP_FAILURE_RETRY(sem_wait(&departures));
    /* The shared client still has threads, which the plugin's destructors would pull the floor
     * from. */
    fflush(NULL);
    _exit(0);
}
