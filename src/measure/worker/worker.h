/* The other end of gs_process: the only place where devices and vendors' libraries are opened. */
#pragma once

/* Serves requests until the supervisor closes the socket, and returns the exit status. */
int gs_worker_main(void);

/* The same for a hall (see protocol.h). */
int gs_hall_main(void);

/* What both do: the first to the process, and the second until the socket closes. */
void gs_become_worker(void);
void gs_serve_supervisor(int socket, int pulse);
