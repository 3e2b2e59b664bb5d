/* swapcontext makes a system call and upsets AddressSanitizer, so ucontext only starts each fiber,
 * and the compiler's own jumps switch between them. This file is built without sanitizers. */
#include "driver/fibers.h"

#include "gpu/switches.h"

#include <ucontext.h>

/* Given sight of the body, GCC would expect registers to survive a switch. */
#if __has_attribute(noipa)
#define OPAQUE __attribute__((noipa))
#else
#define OPAQUE __attribute__((noinline))
#endif

enum { STACK_BYTES = 256 << 10 };

typedef void *jump_buffer[5];

typedef struct fiber {
    jump_buffer resume;
    void *stack;
    bool finished;
} fiber;

static fiber fibers[MOST_FIBERS];
static jump_buffer scheduler;
static int running = -1;
static void (*fiber_body)(const void *context, int fiber);
static const void *fiber_context;

OPAQUE static void jump(jump_buffer to) {
    __builtin_longjmp(to, 1);
}

OPAQUE static void switch_to(jump_buffer to, jump_buffer from) {
    if (!__builtin_setjmp(from)) jump(to);
}

void fiber_yield(void) {
    switch_to(scheduler, fibers[running].resume);
}

static void fiber_main(void) {
    for (;;) {
        fiber_yield();
        fiber_body(fiber_context, running);
        fibers[running].finished = true;
    }
}

OPAQUE static void enter_new_stack(void *stack) {
    static ucontext_t context;
    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_BYTES};
    makecontext(&context, fiber_main, 0);
    setcontext(&context);
}

OPAQUE static void start(fiber *fresh) {
    if (!fresh->stack) fresh->stack = allocate_zeroed(STACK_BYTES);
    if (!__builtin_setjmp(scheduler)) enter_new_stack(fresh->stack);
}

void fibers_prepare(void (*body)(const void *context, int fiber), const void *context, int count) {
    fiber_body = body;
    fiber_context = context;
    for (running = 0; running < count; running++) {
        if (!fibers[running].finished) start(&fibers[running]);
        fibers[running].finished = false;
    }
    running = -1;
}

bool fiber_resume(int number) {
    if (fibers[number].finished) return false;
    running = number;
    switch_to(fibers[number].resume, scheduler);
    running = -1;
    return !fibers[number].finished;
}

int fiber_running(void) {
    return running;
}
