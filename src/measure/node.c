#include "measure/node.h"

#include <stdlib.h>
#include <string.h>

gs_status gs_take_census(const gs_device_options *options, const gs_watch *watch, gs_census *out,
                         gs_error *err) {
    gs_crew *crew = malloc(sizeof *crew);
    if (!crew) return gs_out_of_memory(err);
    gs_device_options counting = *options;
    counting.ordinal = GS_COUNTING;
    counting.numbered = true;
    counting.local = false;
    counting.shards = 1;
    counting.cores[0] = '\0';
    gs_status status = gs_crew_open(crew, &counting, watch, (gs_seat){0}, err);
    int found = crew->device.device_count;
    *out = (gs_census){.backend = crew->backend};
    for (int i = 0; i < gs_min(found, GS_MAX_DEVICES); i++)
        if (!(crew->device.gaps >> i & 1)) out->ordinals[out->count++] = i;
    gs_crew_close(crew);
    free(crew);
    if (found > GS_MAX_DEVICES)
        return gs_fail(err, GS_INVALID, "there are %d devices, and the limit is %d", found,
                       GS_MAX_DEVICES);
    if (found > 0) return GS_OK;
    return status != GS_OK ? status : gs_fail(err, GS_ABSENT, "these devices cannot be counted");
}

static void do_duty(gs_post *post, gs_duty_fn *duty, void *context) {
    if (post->lost.status == GS_OK) duty(post, context);
    gs_muster_leave(post->crew.seat.muster, post->number);
}

/* It lasts as long as the node, since a worker dies with the thread that started it. */
static void *stand_by(void *argument) {
    gs_post *post = argument;
    gs_node *node = post->node;
    pthread_mutex_lock(&node->lock);
    for (int round = 0;; round++) {
        while (node->round == round)
            pthread_cond_wait(&node->changed, &node->lock);
        if (!node->duty) break;
        pthread_mutex_unlock(&node->lock);
        do_duty(post, node->duty, node->context);
        pthread_mutex_lock(&node->lock);
        node->working--;
        pthread_cond_broadcast(&node->changed);
    }
    pthread_mutex_unlock(&node->lock);
    return NULL;
}

static void hand_out(gs_node *node, gs_duty_fn *duty, void *context) {
    enum { TICK_NS = 200000000, SECOND_NS = 1000000000 };
    pthread_mutex_lock(&node->lock);
    node->duty = duty;
    node->context = context;
    node->working = duty ? node->threads : 0;
    node->round++;
    pthread_cond_broadcast(&node->changed);
    while (node->working > 0) {
        int64_t until_ns = gs_now_ns() + TICK_NS;
        pthread_cond_clockwait(&node->changed, &node->lock, CLOCK_MONOTONIC,
                               &(struct timespec){until_ns / SECOND_NS, until_ns % SECOND_NS});
        node->watch.keep_going(node->watch.context);
    }
    pthread_mutex_unlock(&node->lock);
}

void gs_node_each(gs_node *node, gs_duty_fn *duty, void *context) {
    if (node->count == 1) {
        do_duty(node->posts, duty, context);
        return;
    }
    gs_muster_expect(&node->muster, UINT64_MAX >> (GS_MAX_DEVICES - node->count));
    hand_out(node, duty, context);
}

static void lose(gs_post *post, const gs_error *why) {
    const gs_device_options *options = &post->crew.options;
    post->lost = *why;
    GS_FORMAT(post->crew.device.id, "%s:%d", options->kind[0] ? options->kind : "all",
              options->ordinal);
}

static void open_post(gs_post *post, void *context) {
    (void)context;
    gs_crew *crew = &post->crew;
    const gs_device_options options = crew->options;
    const gs_watch watch = gs_seated_watch(crew->watch, crew->seat);
    gs_error err;
    if (gs_crew_open(crew, &options, &watch, crew->seat, &err) != GS_OK) lose(post, &err);
}

static void assign_post(gs_node *node, const gs_census *census, gs_post *post) {
    gs_crew *crew = &post->crew;
    crew->backend = census->backend;
    GS_FORMAT(crew->options.kind, "%s", census->backend->kind);
    crew->options.ordinal = census->ordinals[post->number];
    crew->options.numbered = true;
    crew->options.neighbours = node->count - 1;
    crew->seat = (gs_seat){.number = post->number, .among_all = true};
    if (node->count == 1) return;
    crew->seat.muster = &node->muster;
    if (census->backend->one_process) crew->seat.hall = &node->hall;
}

gs_status gs_node_open(gs_node *node, const gs_device_options *options, const gs_census *census,
                       const gs_watch *watch, bool (*quiet_keep_going)(void *), gs_error *err) {
    int count = census ? census->count : 1;
    *node = (gs_node){
        .posts = calloc((size_t)count, sizeof *node->posts),
        .watch = *watch,
        .hall = {.lock = PTHREAD_MUTEX_INITIALIZER},
        .muster = {.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER},
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER};
    if (!node->posts) return gs_out_of_memory(err);
    node->count = count;
    for (gs_post *post = node->posts; post < node->posts + count; post++) {
        post->node = node;
        post->number = (int)(post - node->posts);
        post->crew.options = *options;
        post->crew.watch = *watch;
        if (census) assign_post(node, census, post);
        if (count == 1) break;
        post->crew.watch.keep_going = quiet_keep_going;
        int failure = pthread_create(&post->thread, NULL, stand_by, post);
        if (failure) return gs_fail(err, GS_DEVICE, "cannot start a thread: %s", strerror(failure));
        node->threads++;
    }
    gs_node_each(node, open_post, NULL);
    return GS_OK;
}

gs_status gs_node_open_lost(gs_node *node, const gs_device_options *options, const gs_error *why,
                            gs_error *err) {
    *node = (gs_node){.posts = calloc(1, sizeof *node->posts)};
    if (!node->posts) return gs_out_of_memory(err);
    node->count = 1;
    node->posts->crew.options = *options;
    lose(node->posts, why);
    return GS_OK;
}

gs_post *gs_node_first(const gs_node *node) {
    for (gs_post *post = node->posts; post < node->posts + node->count; post++)
        if (post->lost.status == GS_OK) return post;
    return NULL;
}

int gs_node_present(const gs_node *node) {
    int present = 0;
    for (int i = 0; i < node->count; i++)
        present += node->posts[i].lost.status == GS_OK;
    return present;
}

void gs_node_close(gs_node *node) {
    for (int i = 0; i < node->count; i++)
        gs_crew_close(&node->posts[i].crew);
    gs_process_end(&node->hall.host, &node->watch);
    if (node->threads > 0) hand_out(node, NULL, NULL);
    for (int i = 0; i < node->threads; i++)
        pthread_join(node->posts[i].thread, NULL);
    free(node->posts);
    node->posts = NULL;
    node->count = node->threads = 0;
}
